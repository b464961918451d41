//===- LayoutRule.cpp - Relations between layouts, and default rules ------===//

#include "fuse-mlir/Analysis/Layouts/LayoutRule.h"

#include "OpCosts.h"
#include "RuleModels.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::fuse;

#include "fuse-mlir/Analysis/Layouts/LayoutRule.cpp.inc"

using Kind = LayoutRelation::Kind;

static bool canRelate(Kind kind, const Layout &layout) {
  return kind == Kind::Same || kind == Kind::Reshape || layout.isTiled() ||
         layout.isSplat();
}

/// The order of slots is free, and may be all that keeps a reshaped layout from
/// being tiled. Row-major order is tiled if any is.
static Layout reshape(const Layout &layout, ArrayRef<int64_t> shape) {
  Layout reshaped = layout.reshape(shape);
  if (reshaped.isTiled() || reshaped.isSplat())
    return reshaped;
  SmallVector<Digit> digits(reshaped.getDigits());
  llvm::sort(
      MutableArrayRef(digits).take_back(reshaped.getDigits(Owner::Slot).size()),
      [](const Digit &a, const Digit &b) { return a.stride > b.stride; });
  return llvm::cantFail(Layout::get(shape, digits));
}

std::optional<Layout> LayoutPort::derive(const Layout &layout) const {
  if (!canRelate(relation.kind, layout))
    return std::nullopt;
  switch (relation.kind) {
  case Kind::Same:
    return layout;
  case Kind::Collapse:
    return layout.collapse(getType().getShape());
  case Kind::Reduce:
    return layout.reduce(relation.dims.front());
  case Kind::Transpose:
    return layout.transpose(invertPermutationVector(relation.dims));
  case Kind::Reshape:
    return reshape(layout, getType().getShape());
  case Kind::Lhs:
    return relation.product.getOperandLayout(Product::Lhs, layout);
  case Kind::Rhs:
    return relation.product.getOperandLayout(Product::Rhs, layout);
  }
  llvm_unreachable("unknown relation");
}

std::optional<Layout> LayoutPort::lift(const Layout &layout,
                                       ArrayRef<int64_t> shape) const {
  if (!canRelate(relation.kind, layout))
    return std::nullopt;
  // Dimensions that appear start with a run that one wide access can move.
  int64_t run = kMaxAccessBytes / getStorageBytes(getType().getElementType());
  switch (relation.kind) {
  case Kind::Same:
    return layout;
  case Kind::Collapse:
    return layout.broadcast(shape, run);
  case Kind::Reduce: {
    SmallVector<int64_t> collapsed(shape);
    collapsed[relation.dims.front()] = 1;
    return layout.reshape(collapsed).broadcast(shape, run);
  }
  case Kind::Transpose:
    return layout.transpose(relation.dims);
  case Kind::Reshape:
    return reshape(layout, shape);
  case Kind::Lhs:
    return relation.product.getAccumulatorLayout(Product::Lhs, layout);
  case Kind::Rhs:
    return relation.product.getAccumulatorLayout(Product::Rhs, layout);
  }
  llvm_unreachable("unknown relation");
}

static void addPort(LayoutRule &rule, LayoutPort port) {
  if (!isa<RankedTensorType>(port.value.getType()))
    return;
  if (port.relation.kind != Kind::Transpose && !port.relation.isOperand() &&
      port.getType().getShape() == rule.shape)
    port.relation = {};
  rule.ports.push_back(port);
}

void LayoutRule::use(OpOperand &operand, LayoutRelation relation) {
  addPort(*this, {operand.get(), &operand, relation});
}

void LayoutRule::define(Value value, LayoutRelation relation) {
  addPort(*this, {value, nullptr, relation});
}

LayoutRule fuse::getSameLayoutRule(Operation *op, Cost costPerSlot) {
  auto isTile = [](Value value) { return isa<TensorType>(value.getType()); };
  auto result = llvm::find_if(op->getResults(), isTile);
  LayoutRule rule(op, result != op->result_end()
                          ? *result
                          : *llvm::find_if(op->getOperands(), isTile));
  for (Value value : op->getResults())
    rule.define(value);
  for (OpOperand &operand : op->getOpOperands())
    rule.use(operand);
  rule.costPerSlot = costPerSlot;
  rule.isCheap = op->getNumResults() == 1 && isMemoryEffectFree(op);
  return rule;
}

LogicalResult fuse::getLayoutRules(Operation *op, int64_t numWarps,
                                   SmallVectorImpl<LayoutRule> &rules) {
  if (auto source = dyn_cast<LayoutRuleOpInterface>(op)) {
    source.getLayoutRules(numWarps, rules);
    return success();
  }
  if (op->hasTrait<OpTrait::Elementwise>()) {
    rules.push_back(getSameLayoutRule(op, getScalarCost(op)));
    return success();
  }
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (!constant || !isa<DenseElementsAttr>(constant.getValue()))
    return failure();
  rules.push_back(getSameLayoutRule(op));
  return success();
}

void fuse::registerLayoutRules(DialectRegistry &registry) {
  registerTileOpRules(registry);
  registerControlFlowRules(registry);
}
