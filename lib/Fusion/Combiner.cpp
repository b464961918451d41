//===- Combiner.cpp - Reductions that may be taken in parallel ------------===//
//
// Frontends spell argmax in many ways, which differ on ties and on NaN. Rather
// than match spellings, we run the combiner. If it only compares and selects,
// all that matters of three operands is their order, so a few sample values
// cover every case and trying them all is a proof.
//
//===----------------------------------------------------------------------===//

#include "Combiner.h"

#include "TensorOps.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;
using Kind = vector::CombiningKind;
using OnNaN = SelectionCombiner::OnNaN;

/// The values of the slice that depend on an accumulator.
static DenseSet<Value> findDependents(const Accumulation &accumulation,
                                      const Slice &slice) {
  DenseSet<Value> dependents;
  for (unsigned slot : accumulation.slots)
    dependents.insert(accumulation.getCurrent(slot));
  for (Operation *op : slice.ops) {
    if (llvm::none_of(getUsedValues(op),
                      [&](Value used) { return dependents.contains(used); }))
      continue;
    dependents.insert_range(op->getResults());
  }
  return dependents;
}

//===----------------------------------------------------------------------===//
// Kinds
//===----------------------------------------------------------------------===//

static std::optional<KindCombiner> findKind(const Accumulation &accumulation,
                                            const DenseSet<Value> &dependents) {
  std::optional<Kind> kind;
  SmallVector<KindCombiner::Term, 1> terms;
  Value value = accumulation.getNext(accumulation.slots.front());
  while (dependents.contains(value) && !isa<BlockArgument>(value)) {
    Operation *op = value.getDefiningOp();
    bool subtracts = isa<arith::SubFOp, arith::SubIOp>(op);
    std::optional<Kind> next =
        subtracts ? Kind::ADD : linalg::getCombinerOpKind(op);
    if (!next || kind.value_or(*next) != *next)
      return std::nullopt;
    kind = next;
    value = op->getOperand(0);
    Value term = op->getOperand(1);
    if (!subtracts && dependents.contains(term))
      std::swap(value, term);
    if (dependents.contains(term))
      return std::nullopt;
    terms.push_back({term, subtracts});
  }
  if (!kind || !dependents.contains(value))
    return std::nullopt;
  return KindCombiner{*kind, terms};
}

//===----------------------------------------------------------------------===//
// Selections
//===----------------------------------------------------------------------===//

static bool isExtremum(Operation *op) {
  return isa<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp,
             arith::MinUIOp>(op);
}

namespace {
/// Finds the ops of a selection, and checks that each value belongs to one slot
/// and meets only others of that slot.
class SelectionMatcher {
public:
  SelectionMatcher(const Accumulation &accumulation,
                   const DenseSet<Value> &dependents)
      : accumulation(accumulation), dependents(dependents) {
    combiner.elements.resize(accumulation.slots.size());
  }

  std::optional<SelectionCombiner> match(const Slice &slice);

private:
  bool matchData(Value value, unsigned place);
  bool matchCondition(Value value);

  const Accumulation &accumulation;
  const DenseSet<Value> &dependents;
  SelectionCombiner combiner;
  DenseMap<Value, unsigned> places;
  SetVector<Value> conditions;
  DenseSet<Operation *> matched;
};
} // namespace

bool SelectionMatcher::matchData(Value value, unsigned place) {
  if (auto [known, isNew] = places.try_emplace(value, place); !isNew)
    return known->second == place;
  if (!dependents.contains(value))
    return !std::exchange(combiner.elements[place], value);
  Operation *op = value.getDefiningOp();
  if (!op)
    return value == accumulation.getCurrent(accumulation.slots[place]);
  if (isa<arith::SelectOp>(op))
    conditions.insert(op->getOperand(0));
  else if (!isExtremum(op))
    return false;
  matched.insert(op);
  return llvm::all_of(op->getOperands().take_back(2),
                      [&](Value operand) { return matchData(operand, place); });
}

bool SelectionMatcher::matchCondition(Value value) {
  Operation *op = value.getDefiningOp();
  if (matchPattern(value, m_Constant()))
    return true;
  if (!op)
    return false;
  matched.insert(op);
  if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op)) {
    conditions.insert_range(op->getOperands());
    return true;
  }
  if (!isa<arith::CmpFOp, arith::CmpIOp>(op))
    return false;
  auto lhs = places.find(op->getOperand(0));
  auto rhs = places.find(op->getOperand(1));
  return lhs != places.end() && rhs != places.end() &&
         lhs->second == rhs->second;
}

std::optional<SelectionCombiner> SelectionMatcher::match(const Slice &slice) {
  for (auto [place, slot] : llvm::enumerate(accumulation.slots)) {
    Value next = accumulation.getNext(slot);
    if (next.getType().isInteger(1) || !matchData(next, place) ||
        !matchData(accumulation.getCurrent(slot), place) ||
        !combiner.elements[place])
      return std::nullopt;
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < conditions.size(); ++i)
    if (!matchCondition(conditions[i]))
      return std::nullopt;
  combiner.ops = llvm::filter_to_vector(
      slice.ops, [&](Operation *op) { return matched.contains(op); });
  return combiner;
}

/// Three distinct values, both zeros, and signs for unsigned comparisons.
static constexpr std::array floatSamples = {
    -1.0, -0.0, 0.0, 1.0, std::numeric_limits<double>::quiet_NaN()};
static constexpr std::array integerSamples = {-2, -1, 0, 1, 2};
static constexpr unsigned samples = 5;
static constexpr unsigned nanSample = 4;
static constexpr size_t maxSlots = 3;

/// Data are positions among the samples, and conditions are 0 or 1.
static unsigned evaluate(Operation *op, ArrayRef<unsigned> operands) {
  unsigned a = operands[0];
  unsigned b = operands[1];
  auto integer = [](unsigned i) { return APInt(8, integerSamples[i], true); };
  // The samples are sorted, with NaN last.
  auto skipNaN = [&](unsigned other) {
    return a == nanSample ? b : b == nanSample ? a : other;
  };
  bool isBelowUnsigned = integer(a).ult(integer(b));
  return TypeSwitch<Operation *, unsigned>(op)
      .Case([&](arith::SelectOp) { return a ? b : operands[2]; })
      .Case([&](arith::AndIOp) { return a & b; })
      .Case([&](arith::OrIOp) { return a | b; })
      .Case([&](arith::XOrIOp) { return a ^ b; })
      .Case([&](arith::CmpFOp compare) {
        return arith::applyCmpPredicate(compare.getPredicate(),
                                        APFloat(floatSamples[a]),
                                        APFloat(floatSamples[b]));
      })
      .Case([&](arith::CmpIOp compare) {
        return arith::applyCmpPredicate(compare.getPredicate(), integer(a),
                                        integer(b));
      })
      .Case<arith::MaximumFOp, arith::MaxSIOp>(
          [&](auto) { return std::max(a, b); })
      .Case([&](arith::MinimumFOp) {
        return std::max(a, b) == nanSample ? nanSample : std::min(a, b);
      })
      .Case([&](arith::MaxNumFOp) { return skipNaN(std::max(a, b)); })
      .Case([&](arith::MaxUIOp) { return isBelowUnsigned ? b : a; })
      .Case([&](arith::MinUIOp) { return isBelowUnsigned ? a : b; })
      .Default(std::min(a, b));
}

namespace {
/// A combiner's table. A state has one digit, a sample, for each slot.
class Table {
public:
  Table(const SelectionCombiner &combiner, const Accumulation &accumulation);

  unsigned operator()(unsigned a, unsigned b) const {
    return entries[a * states.size() + b];
  }
  bool isAssociative(ArrayRef<unsigned> firsts, ArrayRef<unsigned> rest) const;

  SmallVector<unsigned> states;
  /// The weight of each slot's digit.
  SmallVector<unsigned> weights;

private:
  SmallVector<unsigned> entries;
};
} // namespace

Table::Table(const SelectionCombiner &combiner,
             const Accumulation &accumulation) {
  unsigned count = 1;
  while (weights.size() < accumulation.slots.size())
    weights.push_back(std::exchange(count, count * samples));
  llvm::append_range(states, llvm::seq(count));

  DenseMap<Value, unsigned> values;
  auto lookup = [&](Value value) -> unsigned {
    auto found = values.find(value);
    return found != values.end() ? found->second : matchPattern(value, m_One());
  };
  for (unsigned pair : llvm::seq(count * count)) {
    for (auto [slot, element, weight] :
         llvm::zip_equal(accumulation.slots, combiner.elements, weights)) {
      values[accumulation.getCurrent(slot)] = pair / count / weight % samples;
      values[element] = pair / weight % samples;
    }
    for (Operation *op : combiner.ops)
      values[op->getResult(0)] =
          evaluate(op, llvm::map_to_vector(op->getOperands(), lookup));
    unsigned &entry = entries.emplace_back(0);
    for (auto [slot, weight] : llvm::zip_equal(accumulation.slots, weights))
      entry += weight * lookup(accumulation.getNext(slot));
  }
}

bool Table::isAssociative(ArrayRef<unsigned> firsts,
                          ArrayRef<unsigned> rest) const {
  const Table &f = *this;
  for (unsigned x : firsts)
    for (unsigned y : rest)
      for (unsigned z : rest)
        if (f(f(x, y), z) != f(x, f(y, z)))
          return false;
  return true;
}

/// Completes `combiner` if it is associative, or becomes so with a flag.
static bool prove(SelectionCombiner &combiner,
                  const Accumulation &accumulation) {
  Table f(combiner, accumulation);
  if (f.isAssociative(f.states, f.states))
    return true;
  auto isFloat = [](Value value) { return isa<FloatType>(value.getType()); };
  if (llvm::count_if(combiner.elements, isFloat) != 1)
    return false;
  combiner.key =
      llvm::find_if(combiner.elements, isFloat) - combiner.elements.begin();
  unsigned weight = f.weights[combiner.key];
  auto withNaN = [&](unsigned state) {
    return state + (nanSample - state / weight % samples) * weight;
  };
  auto numbers = llvm::filter_to_vector(
      f.states, [&](unsigned state) { return state != withNaN(state); });
  auto init = dyn_cast_if_present<FloatAttr>(
      getSplat(accumulation.getInit(accumulation.slots[combiner.key])));
  ArrayRef<unsigned> firsts =
      init && !init.getValue().isNaN() ? numbers : f.states;
  if (!f.isAssociative(firsts, numbers))
    return false;

  bool skips = true;
  bool stops = true;
  for (unsigned x : firsts) {
    for (unsigned y : f.states) {
      skips &= f(x, withNaN(y)) == x;
      stops &= f(x, withNaN(y)) == withNaN(x) && f(withNaN(x), y) == withNaN(x);
    }
  }
  combiner.onNaN = skips ? OnNaN::Skips : OnNaN::Stops;
  return skips || stops;
}

void SelectionCombiner::build(Region &region,
                              const Accumulation &accumulation) const {
  ImplicitLocOpBuilder builder(accumulation.op.getLoc(), region.getContext());
  SmallVector<Type> types = llvm::to_vector(ValueRange(elements).getTypes());
  if (onNaN != OnNaN::NothingSpecial)
    types.push_back(builder.getI1Type());
  Block *body = builder.createBlock(&region);
  for (Type type : llvm::concat<Type>(types, types))
    body->addArgument(type, builder.getLoc());
  ValueRange left = body->getArguments().take_front(types.size());
  ValueRange right = body->getArguments().take_back(types.size());

  IRMapping values;
  for (auto [slot, element, a, b] :
       llvm::zip(accumulation.slots, elements, left, right)) {
    values.map(accumulation.getCurrent(slot), a);
    values.map(element, b);
  }
  for (Operation *op : ops) {
    for (Value operand : op->getOperands())
      if (!values.contains(operand))
        builder.clone(*operand.getDefiningOp(), values);
    builder.clone(*op, values);
  }
  auto results = llvm::map_to_vector(accumulation.slots, [&](unsigned slot) {
    return values.lookup(accumulation.getNext(slot));
  });
  auto takeWhere = [&](Value condition, ValueRange side) {
    for (auto [result, taken] : llvm::zip(results, side))
      result = arith::SelectOp::create(builder, condition, taken, result);
  };

  if (onNaN == OnNaN::Skips) {
    // The flag says that a run has only NaNs.
    takeWhere(left.back(), right);
    takeWhere(right.back(), left);
    results.push_back(
        arith::AndIOp::create(builder, left.back(), right.back()));
  } else if (onNaN == OnNaN::Stops) {
    // The flag says that a run has a NaN. The slots hold what came before it.
    Value startsWithNaN = arith::CmpFOp::create(
        builder, arith::CmpFPredicate::UNO, right[key], right[key]);
    takeWhere(arith::OrIOp::create(builder, left.back(), startsWithNaN), left);
    results.push_back(arith::OrIOp::create(builder, left.back(), right.back()));
  }
  YieldOp::create(builder, results);
}

std::optional<Combiner> fuse::findCombiner(const Accumulation &accumulation) {
  ArrayRef<unsigned> slots = accumulation.slots;
  linalg::LinalgOp op = accumulation.op;
  auto isAligned = [&](unsigned slot) {
    return accumulation.getCurrent(slot) && accumulation.isRegular(slot) &&
           accumulation.getMap(slot) == accumulation.getMap(slots.front());
  };
  if (accumulation.freeLoops.empty() || !llvm::all_of(slots, isAligned))
    return std::nullopt;
  Slice slice(*op.getBlock(), llvm::map_to_vector(slots, [&](unsigned slot) {
    return accumulation.getNext(slot);
  }));
  DenseSet<Value> dependents = findDependents(accumulation, slice);
  // An assertion about running values can only be made in order.
  for (Operation *nested : slice.ops)
    if (!isMemoryEffectFree(nested) &&
        llvm::any_of(getUsedValues(nested),
                     [&](Value used) { return dependents.contains(used); }))
      return std::nullopt;

  if (slots.size() == 1)
    if (std::optional<KindCombiner> kind = findKind(accumulation, dependents))
      return *kind;
  constexpr size_t maxOps = 64;
  if (slots.size() > maxSlots || dependents.size() > maxOps)
    return std::nullopt;
  std::optional<SelectionCombiner> selection =
      SelectionMatcher(accumulation, dependents).match(slice);
  if (selection && prove(*selection, accumulation))
    return *selection;
  return std::nullopt;
}
