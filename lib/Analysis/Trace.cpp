//===- Trace.cpp - Nodes of a trace ---------------------------------------===//

#include "fuse-mlir/Analysis/Trace.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::fuse;

void VariableSet::add(const TraceAxis &axis, bool lane) {
  bits.resize(std::max<size_t>(bits.size(), 2 * axis.id + 2));
  bits.set(2 * axis.id + lane);
}

void VariableSet::remove(const TraceAxis &axis) {
  if (hasAny(axis))
    bits.reset(2 * axis.id, 2 * axis.id + 2);
}

const TraceAxis *TraceNode::getReducedAxis() const {
  if (const auto *reduce = as<traced::Reduce>())
    return reduce->axis;
  const auto *fold = as<traced::Fold>();
  return fold ? fold->axis : nullptr;
}

bool TraceNode::mayBranch() const {
  const auto *apply = as<traced::Apply>();
  return as<traced::Guarded>() || is<arith::DivFOp, arith::RemFOp>() ||
         (apply && isa<math::MathDialect>(apply->name.getDialect()));
}

bool TraceNode::dependsOn(const TraceNode &source) const {
  SetVector<const TraceNode *> seen;
  seen.insert(this);
  for (size_t i = 0; i < seen.size(); ++i)
    if (seen[i]->id > source.id)
      seen.insert_range(seen[i]->operands);
  return seen.contains(&source);
}

TypedAttr TraceNode::getConstant() const {
  return is<arith::ConstantOp>()
             ? as<traced::Apply>()->attributes.getAs<TypedAttr>("value")
             : TypedAttr();
}

bool TraceNode::isZero() const {
  return getConstant() &&
         getConstant() == Builder(loc.getContext()).getZeroAttr(getType());
}

TypedAttr mlir::fuse::getIdentity(vector::CombiningKind kind, Type type) {
  using Kind = vector::CombiningKind;
  if (auto real = dyn_cast<FloatType>(type)) {
    const llvm::fltSemantics &format = real.getFloatSemantics();
    switch (kind) {
    case Kind::ADD:
      return FloatAttr::get(type, APFloat::getZero(format, /*Negative=*/true));
    case Kind::MUL:
      return FloatAttr::get(type, APFloat::getOne(format));
    case Kind::MINIMUMF:
    case Kind::MAXIMUMF:
      return FloatAttr::get(type,
                            APFloat::getInf(format, kind == Kind::MAXIMUMF));
    default:
      return FloatAttr::get(type, APFloat::getQNaN(format));
    }
  }
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  switch (kind) {
  case Kind::MUL:
    return IntegerAttr::get(type, APInt(bits, 1));
  case Kind::AND:
  case Kind::MINUI:
    return IntegerAttr::get(type, APInt::getAllOnes(bits));
  case Kind::MINSI:
    return IntegerAttr::get(type, APInt::getSignedMaxValue(bits));
  case Kind::MAXSI:
    return IntegerAttr::get(type, APInt::getSignedMinValue(bits));
  default:
    return IntegerAttr::get(type, APInt::getZero(bits));
  }
}

/// What tells apart nodes of one kind with the same operands, or nothing if the
/// node is not to be shared.
static std::optional<SmallVector<uintptr_t>>
getKey(const TraceNode::Action &action) {
  using Key = SmallVector<uintptr_t>;
  auto word = [](const void *pointer) {
    return reinterpret_cast<uintptr_t>(pointer);
  };
  if (const auto *apply = std::get_if<traced::Apply>(&action))
    return Key{word(apply->name.getAsOpaquePointer()),
               word(apply->attributes.getAsOpaquePointer())};
  if (const auto *guarded = std::get_if<traced::Guarded>(&action))
    return guarded->op->getNumRegions() != 0
               ? Key{word(guarded->op)}
               : Key{word(guarded->op->getName().getAsOpaquePointer()),
                     word(guarded->op->getAttrDictionary()
                              .getAsOpaquePointer())};
  if (const auto *access = std::get_if<traced::Access>(&action))
    return Key{access->buffer, word(access->run), uintptr_t(access->repeat)};
  if (const auto *result = std::get_if<traced::Result>(&action))
    return Key{result->index};
  if (const auto *scalar = std::get_if<traced::Scalar>(&action))
    return Key{scalar->position};
  return std::nullopt;
}

TraceNode *Trace::add(TraceNode::Action action, TypeRange types,
                      ArrayRef<TraceNode *> operands, TraceNode *mask) {
  TraceNode **shared = nullptr;
  if (std::optional<SmallVector<uintptr_t>> key = getKey(action)) {
    key->append({action.index(), mask ? mask->id + 1 : 0});
    for (Type type : types)
      key->push_back(reinterpret_cast<uintptr_t>(type.getAsOpaquePointer()));
    for (TraceNode *operand : operands)
      key->push_back(operand->id);
    shared = &numbering[*key];
    if (*shared)
      return *shared;
  }

  TraceNode &node = nodes.emplace_back(
      TraceNode{nodes.size(), std::move(action), loc, llvm::to_vector<1>(types),
                llvm::to_vector<2>(operands), mask, VariableSet(), 0});
  for (TraceNode *operand : llvm::concat<TraceNode *const>(
           operands, ArrayRef(&mask, mask ? 1 : 0))) {
    node.variables |= operand->variables;
    node.stage = std::max(node.stage, operand->stage);
  }
  if (const auto *variable = node.as<traced::Variable>())
    node.variables.add(*variable->axis, variable->isLane);
  if (const auto *access = node.as<traced::Access>(); access && access->run)
    node.variables.add(*access->run, /*lane=*/true);
  if (const TraceAxis *axis = node.getReducedAxis()) {
    node.variables.remove(*axis);
    if (axis->edges)
      node.variables.remove(*axis->edges);
    if (axis->hasClasses) {
      node.variables.remove(getOuterAxis());
      node.variables.add(getOuterAxis(), /*lane=*/false);
    }
    ++node.stage;
  }
  if (shared)
    *shared = &node;
  return &node;
}

TraceNode *Trace::getResult(TraceNode *node, unsigned index) {
  return node->types.size() == 1
             ? node
             : add(traced::Result{index}, node->types[index], node);
}

TraceNode *Trace::constant(TypedAttr value) {
  return apply<arith::ConstantOp>(value.getType(), {}, {{"value", value}});
}

TraceNode *Trace::compare(arith::CmpIPredicate predicate, TraceNode *a,
                          TraceNode *b) {
  MLIRContext *context = loc.getContext();
  return apply<arith::CmpIOp>(
      IntegerType::get(context, 1), {a, b},
      {{"predicate", arith::CmpIPredicateAttr::get(context, predicate)}});
}

TraceNode *Trace::isBelow(IndexExpr index, IndexExpr limit) {
  return compare(arith::CmpIPredicate::ult, lower(index), lower(limit));
}

TraceNode *Trace::both(TraceNode *a, TraceNode *b) {
  if (!a || !b || a == b)
    return a ? a : b;
  return apply<arith::SelectOp>(
      a->getType(), {a, b, constant(BoolAttr::get(loc.getContext(), false))});
}

TraceNode *Trace::combine(vector::CombiningKind kind, TraceNode *a,
                          TraceNode *b) {
  // Upstream knows the op for each kind, but only as something to build.
  Block scratch;
  Value operand = scratch.addArgument(a->getType(), loc);
  OpBuilder builder(loc.getContext());
  builder.setInsertionPointToEnd(&scratch);
  Operation *op =
      vector::makeArithReduction(builder, loc, kind, operand,
                                 scratch.addArgument(b->getType(), loc))
          .getDefiningOp();
  return add(traced::Apply{op->getName(), op->getAttrDictionary()},
             a->getType(), {a, b});
}

TraceNode *Trace::negate(TraceNode *condition) {
  return apply<arith::XOrIOp>(
      condition->getType(),
      {condition, constant(BoolAttr::get(loc.getContext(), true))});
}

TraceNode *Trace::convert(TraceNode *value, Type type) {
  Type from = value->getType();
  if (from == type)
    return value;
  if (from.isIndex() || type.isIndex())
    return apply<arith::IndexCastOp>(type, value);
  unsigned have = from.getIntOrFloatBitWidth();
  unsigned want = type.getIntOrFloatBitWidth();
  if (!isa<FloatType>(type))
    return have < want ? apply<arith::ExtSIOp>(type, value)
                       : apply<arith::TruncIOp>(type, value);
  if (have == want)
    return convert(convert(value, Float32Type::get(type.getContext())), type);
  return have < want ? apply<arith::ExtFOp>(type, value)
                     : apply<arith::TruncFOp>(type, value);
}

void Trace::findLiveNodes() {
  // Operands are older than their users, so one backward pass finds them all.
  llvm::BitVector needed(nodes.size());
  for (TraceNode *effect : effects)
    needed.set(effect->id);
  if (factor)
    needed.set(factor->id);
  for (TraceNode &node : llvm::reverse(nodes)) {
    if (!needed[node.id])
      continue;
    live.push_back(&node);
    for (TraceNode *operand : node.operands)
      needed.set(operand->id);
    if (node.mask)
      needed.set(node.mask->id);
  }
  std::ranges::reverse(live);
}

SmallVector<ReductionSite> Trace::getLiveSites() const {
  SmallVector<ReductionSite> found;
  for (const ReductionSite &site : sites)
    if (llvm::is_contained(live, site.node))
      found.push_back(site);
  return found;
}
