//===- TileOpRules.cpp - The layout rules of the tile ops -----------------===//

#include "OpCosts.h"
#include "RuleModels.h"

#include "fuse-mlir/Dialect/TileOps.h"

using namespace mlir;
using namespace mlir::fuse;

using Accepts = LayoutRule::Accepts;
using Kind = LayoutRelation::Kind;

namespace {
struct TileOpRules {
  LayoutRule &addSameLayout(Operation *op, Cost costPerSlot = 0) {
    return rules.emplace_back(getSameLayoutRule(op, costPerSlot));
  }

  //===--- Shapes ---------------------------------------------------------===//

  void add(SplatOp op) { addSameLayout(op); }
  void add(IotaOp op) {
    addSameLayout(op, kInstructionCost).accepts = Accepts::NoSplat;
  }

  void addRearrangement(Operation *op, LayoutRelation source) {
    LayoutRule &rule = rules.emplace_back(op, op->getResult(0));
    rule.define(op->getResult(0));
    rule.use(op->getOpOperand(0), source);
    rule.isCheap = true;
  }
  void add(BroadcastOp op) { addRearrangement(op, {Kind::Collapse, {}}); }
  void add(ReshapeOp op) { addRearrangement(op, {Kind::Reshape, {}}); }
  void add(TransposeOp op) {
    addRearrangement(op, {Kind::Transpose, op.getPermutation()});
  }

  /// Between two layouts, the author has decided and the sides are independent.
  /// Any other cast only pins a tile: it is made to change nothing, so that the
  /// real cast can be placed, shared or avoided like any other.
  void addCast(Operation *op) {
    Value source = op->getOperand(0), result = op->getResult(0);
    auto isPinned = [](Value tile) {
      return cast<RankedTensorType>(tile.getType()).getEncoding() != nullptr;
    };
    if (!isPinned(source) || !isPinned(result)) {
      addSameLayout(op);
      return;
    }
    rules.emplace_back(op, source).use(op->getOpOperand(0));
    rules.emplace_back(op, result).define(result);
  }
  void add(LayoutCastOp op) { addCast(op); }
  void add(LayoutConflictOp op) { addCast(op); }
  void add(ExchangeStoreOp op) { addSameLayout(op).isCheap = false; }
  void add(ExchangeLoadOp op) { addSameLayout(op).isCheap = false; }

  //===--- Memory ---------------------------------------------------------===//

  /// Offsets and masks have the data's shape, or lack the run.
  void addAccess(Operation *op, Value data, const AccessPattern &pattern) {
    LayoutRule &rule = rules.emplace_back(op, data);
    for (Value result : op->getResults())
      rule.define(result);
    for (OpOperand &operand : op->getOpOperands())
      rule.use(operand, {Kind::Collapse, {}});
    rule.accepts = Accepts::NoSplat;
    rule.proposals = pattern.propose(numWarps);
    rule.getCost = [pattern](const Layout &layout) {
      return pattern.getCost(layout);
    };
  }
  void add(LoadOp op) {
    addAccess(op, op,
              AccessPattern::forWindow(op.getType(), op.getSource().getType(),
                                       op.getOffsets(), op.getAlignment()));
  }
  void add(StoreOp op) {
    addAccess(op, op.getValue(),
              AccessPattern::forWindow(op.getValue().getType(),
                                       op.getDest().getType(), op.getOffsets(),
                                       op.getAlignment()));
  }
  void add(GatherOp op) {
    addAccess(op, op,
              AccessPattern::forRuns(op.getType(), op.getRunDim(),
                                     op.getAlignment(), op.getOrder()));
  }
  void add(ScatterOp op) {
    addAccess(op, op.getValue(),
              AccessPattern::forRuns(op.getValue().getType(), op.getRunDim(),
                                     op.getAlignment(), op.getOrder()));
  }

  //===--- Regions --------------------------------------------------------===//

  void add(MapOp op) { addSameLayout(op, getScalarCost(op)); }

  void add(MultiReduceOp op) {
    LayoutRule &rule = rules.emplace_back(op, op.getSources().front());
    LayoutRelation reduced{Kind::Reduce, op.getDims()};
    for (Value result : op.getResults())
      rule.define(result, reduced);
    // The sources have the rule's shape, so no relation applies to them.
    for (OpOperand &operand : op->getOpOperands())
      rule.use(operand, reduced);
    rule.accepts = Accepts::OnlyTiled;
    rule.getCost = [op](const Layout &layout) {
      return getReductionCost(op, layout);
    };
  }

  void addBorder(InlineOp op, MutableArrayRef<OpOperand> operands,
                 ValueRange declared) {
    for (auto [operand, value] : llvm::zip_equal(operands, declared)) {
      if (!isa<RankedTensorType>(value.getType()))
        continue;
      LayoutRule &rule = rules.emplace_back(op, value);
      rule.define(value);
      rule.use(operand);
    }
  }
  void add(InlineOp op) {
    Block &body = op.getBody().front();
    addBorder(op, op->getOpOperands(), body.getArguments());
    addBorder(op, body.getTerminator()->getOpOperands(), op.getResults());
  }
  void add(UnpackOp op) { addSameLayout(op).isCheap = false; }
  void add(PackOp op) { addSameLayout(op).isCheap = false; }

  int64_t numWarps;
  SmallVectorImpl<LayoutRule> &rules;
};
} // namespace

void fuse::registerTileOpRules(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, FuseDialect *) {
    attachRules<TileOpRules, BroadcastOp, ExchangeLoadOp, ExchangeStoreOp,
                GatherOp, InlineOp, IotaOp, LayoutCastOp, LayoutConflictOp,
                LoadOp, MapOp, MultiReduceOp, PackOp, ReshapeOp, ScatterOp,
                SplatOp, StoreOp, TransposeOp, UnpackOp>(context);
  });
}
