//===- AccessChecks.cpp - Keeping maps within their arguments -------------===//
//
// Every bound is a *margin*: an expression that must not be negative. A guard
// is one that is known not to be.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/AccessChecks.h"

#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// The least value over a block
//===----------------------------------------------------------------------===//

static bool varies(IndexExpr expr) {
  return expr.anySymbol(
      [](const IndexAtom *symbol) { return static_cast<bool>(symbol->bound); });
}

namespace {
/// Takes each coordinate to the end of its extent that suits each term.
class Extreme {
public:
  Extreme(IndexExpr expr, bool isLargest) { value = push(expr, isLargest); }

  /// Null if there is no telling.
  IndexExpr value;
  /// Whether some point has the value. Otherwise that is only a bound.
  bool isReached = true;

private:
  IndexExpr push(IndexExpr expr, bool up);
  IndexExpr push(const IndexAtom *atom, IndexAlgebra &algebra, bool up);

  llvm::SmallDenseMap<const IndexAtom *, bool> directions;
};
} // namespace

IndexExpr Extreme::push(const IndexAtom *atom, IndexAlgebra &algebra, bool up) {
  if (atom->isDigit() && !atom->modulus && varies(atom->source)) {
    IndexExpr source = push(atom->source, up);
    return source && !varies(atom->divisor) ? source.floorDiv(atom->divisor)
                                            : IndexExpr();
  }
  if (!atom->bound)
    return varies(algebra.atom(atom)) ? IndexExpr() : algebra.atom(atom);
  isReached &=
      !atom->isDigit() && directions.try_emplace(atom, up).first->second == up;
  if (!up)
    return algebra.constant(0);
  return push(atom->bound - 1, up);
}

IndexExpr Extreme::push(IndexExpr expr, bool up) {
  IndexAlgebra &algebra = expr.getAlgebra();
  IndexExpr total = algebra.constant(0);
  for (const IndexTerm &term : expr.getTerms()) {
    bool isMonotonic =
        term.atoms.size() == 1 ||
        llvm::all_of(term.atoms, std::mem_fn(&IndexAtom::nonNegative));
    IndexExpr product = algebra.constant(term.coefficient);
    for (const IndexAtom *atom : term.atoms) {
      IndexExpr factor = push(atom, algebra, up == (term.coefficient > 0));
      if (!factor || (!isMonotonic && factor.getAtom() != atom))
        return {};
      product = product * factor;
    }
    total = total + product;
  }
  return total;
}

static bool alwaysHolds(IndexExpr margin) {
  IndexExpr least = Extreme(margin, /*isLargest=*/false).value;
  return least && least.isNonNegative();
}

//===----------------------------------------------------------------------===//
// Accesses
//===----------------------------------------------------------------------===//

class mlir::fuse::CheckFinder {
public:
  CheckFinder(KernelModel &model, AccessChecks &checks)
      : model(model), algebra(model.getAlgebra()), checks(checks) {}

  void checkSizes();
  void checkAccesses(BlockOp block);

private:
  /// The elements from `first` to `last` in each dimension.
  struct Box {
    IndexList first, last, extents;
  };

  IndexExpr getExpr(Value value);
  void addGuards(Value condition, bool holds, IndexList &guards);
  IndexList findGuards(Operation *access);
  IndexList findExcuses(ArrayRef<IndexExpr> coordinates) const;
  void check(Operation *access, AffineMap map, ValueRange symbols);
  bool checkOnHost(Operation *access, IndexExpr margin, IndexList excuses,
                   const Twine &fault);
  void checkOnDevice(Operation *access, unsigned dim, const Twine &fault);
  void checkApart(WriteOp write, ArrayRef<IndexExpr> coordinates);
  void addHostCheck(IndexList margins, Location loc, const Twine &fault);
  bool hasData(IndexExpr expr) const;

  KernelModel &model;
  IndexAlgebra &algebra;
  AccessChecks &checks;
  IndexList point, extents;
  DenseMap<Value, IndexExpr> exprs;
  DenseMap<FuseArg, SmallVector<Box, 0>> written;
};

bool CheckFinder::hasData(IndexExpr expr) const {
  return expr.anySymbol([&](const IndexAtom *symbol) {
    return !symbol->bound && !model.getSource(symbol);
  });
}

IndexExpr CheckFinder::getExpr(Value value) {
  if (IndexExpr uniform = model.getUniform(value))
    return uniform;
  Operation *op = value.getDefiningOp();
  if (auto index = dyn_cast_if_present<IndexOp>(op))
    return point[index.getDimension()];
  if (IndexExpr known = exprs.lookup(value))
    return known;
  return exprs[value] = algebra.unknown();
}

void CheckFinder::addGuards(Value condition, bool holds, IndexList &guards) {
  Operation *op = condition.getDefiningOp();
  // Conditions may share their operands, so each `and` counts as a guard too.
  constexpr size_t maxGuards = 64;
  if (guards.size() >= maxGuards)
    return;
  if (holds ? isa_and_present<arith::AndIOp>(op)
            : isa_and_present<arith::OrIOp>(op)) {
    guards.push_back(algebra.constant(0));
    for (Value part : op->getOperands())
      addGuards(part, holds, guards);
  }
  auto compare = dyn_cast_if_present<arith::CmpIOp>(op);
  if (!compare || getStorageBytes(compare.getLhs().getType()) != 8)
    return;

  using Predicate = arith::CmpIPredicate;
  Predicate predicate = holds ? compare.getPredicate()
                              : arith::invertPredicate(compare.getPredicate());
  auto isOneOf = [&](std::initializer_list<Predicate> predicates) {
    return llvm::is_contained(predicates, predicate);
  };
  IndexExpr low = getExpr(compare.getLhs());
  IndexExpr high = getExpr(compare.getRhs());
  if (isOneOf({Predicate::sgt, Predicate::sge, Predicate::ugt, Predicate::uge}))
    std::swap(low, high);
  if (isOneOf(
          {Predicate::ult, Predicate::ule, Predicate::ugt, Predicate::uge})) {
    if (!alwaysHolds(high))
      return;
    guards.push_back(low);
  }
  if (predicate != Predicate::ne)
    guards.push_back(high - low -
                     int64_t(isOneOf({Predicate::slt, Predicate::sgt,
                                      Predicate::ult, Predicate::ugt})));
}

IndexList CheckFinder::findGuards(Operation *access) {
  bool heedsAssertions = waitsForAssertions(access);
  IndexList guards;
  for (Operation *op = access; !isa<BlockOp>(op); op = op->getParentOp()) {
    for (cf::AssertOp assertion : op->getBlock()->getOps<cf::AssertOp>())
      if (heedsAssertions && assertion->isBeforeInBlock(op))
        addGuards(assertion.getArg(), /*holds=*/true, guards);
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp()))
      addGuards(branch.getCondition(), op->getBlock() == branch.thenBlock(),
                guards);
    auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
    if (loop && !loop.getUnsignedCmp() && loop.getConstantStep() == 1) {
      IndexExpr counter = getExpr(loop.getInductionVar());
      guards.push_back(counter - getExpr(loop.getLowerBound()));
      guards.push_back(getExpr(loop.getUpperBound()) - 1 - counter);
    }
  }
  return guards;
}

void CheckFinder::addHostCheck(IndexList margins, Location loc,
                               const Twine &fault) {
  if (llvm::any_of(margins, std::mem_fn(&IndexExpr::isNonNegative)))
    return;
  llvm::erase_if(margins, [](IndexExpr margin) {
    return margin.getConstant().has_value();
  });
  if (llvm::none_of(checks.hostChecks, [&](const HostCheck &other) {
        return other.margins == margins;
      }))
    checks.hostChecks.push_back({std::move(margins), loc, fault.str()});
}

/// Says whether the host can decide. Any of `excuses` makes the margin moot.
bool CheckFinder::checkOnHost(Operation *access, IndexExpr margin,
                              IndexList excuses, const Twine &fault) {
  Extreme least(margin, /*isLargest=*/false);
  Extreme most(margin, /*isLargest=*/true);
  if (!isa<BlockOp>(access->getParentOp()) || excuses.empty() ||
      hasData(margin) || !least.value || !least.isReached)
    return false;
  excuses.push_back(least.value);
  addHostCheck(excuses, access->getLoc(), fault);
  // This follows from the first, unless a wild scalar has made that wrap.
  if (most.value && most.isReached) {
    excuses.back() = most.value;
    addHostCheck(excuses, access->getLoc(), fault);
  }
  return true;
}

void CheckFinder::checkOnDevice(Operation *access, unsigned dim,
                                const Twine &fault) {
  DeviceCheck &check = checks.deviceChecks[access];
  if (!llvm::is_contained(check.dims, dim))
    check.dims.push_back(dim);
  if (check.assertion)
    return;
  OpBuilder builder(access->getContext());
  builder.setInsertionPointToEnd(&checks.assertions);
  check.assertion = cf::AssertOp::create(
      builder, access->getLoc(),
      checks.assertions.addArgument(builder.getI1Type(), access->getLoc()),
      ("kernel @" + model.getKernel().getSymName() + " " + fault).str());
}

/// An access is masked off if a dimension that moves it is empty. It may be
/// hoisted out of any other.
IndexList CheckFinder::findExcuses(ArrayRef<IndexExpr> coordinates) const {
  IndexList excuses;
  for (auto [coordinate, extent] : llvm::zip(point, extents))
    if (llvm::any_of(coordinates,
                     [&](IndexExpr at) { return at.dependsOn(coordinate); }))
      excuses.push_back(extent * -1);
  if (excuses.empty() && algebra.product(extents).getConstant())
    excuses.push_back(algebra.constant(-1));
  return excuses;
}

/// The algebra takes each divisor to be positive.
static AffineMap getDivisorMargins(AffineMap map, unsigned result) {
  SmallVector<AffineExpr> margins;
  map.getResult(result).walk([&](AffineExpr part) {
    if (llvm::is_contained({AffineExprKind::Mod, AffineExprKind::FloorDiv,
                            AffineExprKind::CeilDiv},
                           part.getKind()))
      margins.push_back(cast<AffineBinaryOpExpr>(part).getRHS() - 1);
  });
  return AffineMap::get(map.getNumDims(), map.getNumSymbols(), margins,
                        map.getContext());
}

void CheckFinder::check(Operation *access, AffineMap map, ValueRange symbols) {
  IndexList operands = point;
  for (Value symbol : symbols)
    operands.push_back(getExpr(symbol));
  IndexList coordinates = applyMap(algebra, map, operands);
  IndexList guards = findGuards(access), excuses = findExcuses(coordinates);
  auto isProved = [&](IndexExpr margin) {
    return alwaysHolds(margin) || llvm::any_of(guards, [&](IndexExpr guard) {
             return alwaysHolds(margin - guard);
           });
  };

  FuseArg arg = withoutHint(getAccessedArg(access));
  std::string fault =
      llvm::formatv("{0} outside {1}", isa<ReadOp>(access) ? "reads" : "writes",
                    Attribute(arg));
  for (auto [dim, coordinate, size] :
       llvm::enumerate(coordinates, model.getShape(arg))) {
    IndexList margins = {coordinate, size - 1 - coordinate};
    margins.append(applyMap(algebra, getDivisorMargins(map, dim), operands));
    for (IndexExpr margin : margins)
      if (!isProved(margin) &&
          !checkOnHost(access, margin, excuses,
                       fault + " in dimension " + Twine(dim)))
        checkOnDevice(access, dim, fault);
  }
  if (auto write = dyn_cast<WriteOp>(access))
    checkApart(write, coordinates);
}

/// Keeps writes that fill boxes, as the parts of a concatenation do, apart.
void CheckFinder::checkApart(WriteOp write, ArrayRef<IndexExpr> coordinates) {
  Box box{{}, {}, extents};
  for (IndexExpr coordinate : coordinates) {
    Extreme first(coordinate, /*isLargest=*/false);
    Extreme last(coordinate, /*isLargest=*/true);
    if (!first.value || !last.value || hasData(coordinate))
      return;
    IndexExpr moving = coordinate - first.value;
    if (!moving.is(0) && !llvm::is_contained(point, moving))
      return;
    // A diagonal fills no box.
    if (!moving.is(0) && llvm::count_if(coordinates, [&](IndexExpr other) {
                           return other.dependsOn(moving);
                         }) > 1)
      return;
    box.first.push_back(first.value);
    box.last.push_back(last.value);
  }
  FuseArg dest = withoutHint(write.getDest());
  for (const Box &other : written[dest]) {
    IndexList margins;
    for (IndexExpr extent :
         llvm::concat<const IndexExpr>(box.extents, other.extents))
      margins.push_back(extent * -1);
    for (size_t dim : llvm::seq(coordinates.size()))
      margins.append({box.first[dim] - other.last[dim] - 1,
                      other.first[dim] - box.last[dim] - 1});
    addHostCheck(
        margins, write.getLoc(),
        llvm::formatv("writes a part of {0} twice", Attribute(dest)).str());
  }
  written[dest].push_back(std::move(box));
}

void CheckFinder::checkAccesses(BlockOp block) {
  extents = model.getExtents(block);
  if (algebra.product(extents).is(0))
    return;
  point.clear();
  for (auto [dim, extent] : llvm::enumerate(extents))
    point.push_back(algebra.coordinate(dim, extent));

  block.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto read = dyn_cast<ReadOp>(op);
    if (read && read.getMap())
      check(read, *read.getMap(), read.getSymbols());
    if (auto write = dyn_cast<WriteOp>(op); write && write.getMap())
      check(write, *write.getMap(), write.getSymbols());
    // Arithmetic on data may wrap, so its result is new data.
    IndexExpr result = read ? model.getUniform(read.getSource())
                            : interpretIndexOp(algebra, op, [&](Value operand) {
                                IndexExpr known = getExpr(operand);
                                return hasData(known) ? IndexExpr() : known;
                              });
    if (result)
      exprs[op->getResult(0)] = result;
  });
}

void CheckFinder::checkSizes() {
  KernelOp kernel = model.getKernel();
  // The algebra takes these for granted.
  for (Value size : kernel.getSizes())
    if (IndexExpr value = model.getUniform(size); !value.getConstant())
      checks.hostChecks.push_back(
          {{value}, kernel.getLoc(), "is given a negative size"});
  for (BlockOp block : kernel.getOps<BlockOp>())
    for (IndexExpr extent : model.getExtents(block))
      addHostCheck({extent}, block.getLoc(),
                   "has the negative extent " + model.describe(extent));
}

AccessChecks::AccessChecks(KernelModel &model) {
  if (model.getKernel().getInBounds())
    return;
  CheckFinder finder(model, *this);
  finder.checkSizes();
  for (BlockOp block : model.getKernel().getOps<BlockOp>())
    finder.checkAccesses(block);
}

const DeviceCheck *AccessChecks::getDeviceCheck(Operation *access) const {
  auto found = deviceChecks.find(access);
  return found == deviceChecks.end() ? nullptr : &found->second;
}

bool fuse::waitsForAssertions(Operation *access) {
  if (auto write = dyn_cast<WriteOp>(access))
    return !write.getSymbols().empty();
  std::optional<AffineMap> map = cast<ReadOp>(access).getMap();
  return map && !map->isProjectedPermutation(/*allowZeroInResults=*/true);
}
