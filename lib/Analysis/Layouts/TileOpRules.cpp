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
  template <typename WindowOp>
  static WindowAlignment getWindow(WindowOp op, MemRefType buffer,
                                   RankedTensorType tile) {
    return getWindowAlignment(buffer, op.getOffsets(), tile.getShape(),
                              op.getAlignment(), op.getInBounds());
  }
  void add(LoadOp op) {
    MemRefType buffer = op.getSource().getType();
    WindowAlignment window = getWindow(op, buffer, op.getType());
    auto pattern =
        AccessPattern::forWindow(op.getType(), op.getSource(), window);
    addAccess(op, op, pattern);
    if (!isSharedBuffer(buffer))
      return;
    rules.back().getCost = [buffer, window, pattern](const Layout &layout) {
      std::optional<MatrixLoad> matrices =
          planMatrixLoad(buffer, window, layout);
      return matrices ? pattern.getCost(*matrices) : pattern.getCost(layout);
    };
  }
  void add(StoreOp op) {
    RankedTensorType tile = op.getValue().getType();
    addAccess(
        op, op.getValue(),
        AccessPattern::forWindow(tile, op.getDest(),
                                 getWindow(op, op.getDest().getType(), tile)));
  }
  void add(GatherOp op) {
    auto pattern = AccessPattern::forRuns(
        op.getType(), op.getSource().getType(), op.getRunDim(),
        op.getAlignment(), op.getOrder());
    addAccess(op, op, op.getRunDim() ? pattern.cacheRuns() : pattern);
  }
  void add(ScatterOp op) {
    addAccess(op, op.getValue(),
              AccessPattern::forRuns(op.getValue().getType(),
                                     op.getDest().getType(), op.getRunDim(),
                                     op.getAlignment(), op.getOrder()));
  }

  /// A thread copies the runs whose offsets it holds.
  void add(AsyncGatherOp op) {
    int64_t bytes = op.getLength() *
                    getStorageBytes(op.getDest().getType().getElementType());
    addAccess(op, op.getOffsets(),
              AccessPattern::forWholeRuns(op.getOffsets().getType(), bytes));
  }

  //===--- Products -------------------------------------------------------===//

  void add(DotOp op) {
    Product product = op.getProduct();
    LayoutRule &rule = rules.emplace_back(op, op.getResult());
    rule.define(op.getResult());
    rule.use(op.getAccMutable());
    rule.use(op.getLhsMutable(), {Kind::Lhs, {}, product});
    rule.use(op.getRhsMutable(), {Kind::Rhs, {}, product});
    rule.accepts = Accepts::OnlyTiled;
    rule.proposals = product.propose(numWarps);
    rule.getCost = [product](const Layout &layout) {
      return product.getCost(layout);
    };
  }

  void addFixed(Operation *op, const Layout &layout) {
    LayoutRule &rule = addSameLayout(op);
    rule.isCheap = false;
    rule.accepts = Accepts::OnlyProposed;
    rule.proposals = {layout};
  }
  void add(WgmmaInitOp op) { addFixed(op, op.getType().getLayout(numWarps)); }
  void add(WgmmaResultOp op) {
    addFixed(op, op.getAcc().getType().getLayout(numWarps));
  }
  void add(WgmmaOp op) {
    addFixed(op, *op.getProduct().getOperandLayout(
                     Product::Lhs, op.getType().getLayout(numWarps)));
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
    if (!op.getKind())
      rule.proposals = {proposeLongRuns(rule.shape, op.getDim(), numWarps)};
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
    attachRules<TileOpRules, AsyncGatherOp, BroadcastOp, DotOp, ExchangeLoadOp,
                ExchangeStoreOp, GatherOp, InlineOp, IotaOp, LayoutCastOp,
                LayoutConflictOp, LoadOp, MapOp, MultiReduceOp, PackOp,
                ReshapeOp, ScatterOp, SplatOp, StoreOp, TransposeOp, UnpackOp,
                WgmmaInitOp, WgmmaOp, WgmmaResultOp>(context);
  });
}
