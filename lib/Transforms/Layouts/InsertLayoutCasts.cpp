//===- InsertLayoutCasts.cpp - One cast for each tile and layout ----------===//
//
// Inference prices a cast at the frequency of its source, and once for all the
// uses that share it. This pass makes that true.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Transforms/Layouts/Passes.h"

#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Layout/CastPlan.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_INSERTLAYOUTCASTSPASS
#include "fuse-mlir/Transforms/Layouts/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// The last op before which a cast serves all of `conflicts`, which are in
/// program order, and runs no more often than its source.
static Operation *findPlace(ArrayRef<LayoutConflictOp> conflicts) {
  LayoutConflictOp first = conflicts.front();
  Operation *place = first;
  for (Operation *other : conflicts.drop_front())
    while (!place->getBlock()->findAncestorOpInBlock(*other))
      place = place->getParentOp();
  Region *home = first.getSource().getParentRegion();
  for (Operation *op = place; op->getParentRegion() != home;) {
    op = op->getParentOp();
    if (isa<LoopLikeOpInterface>(op))
      place = op;
  }
  return place;
}

static void noteOrigin(InFlightDiagnostic &remark, LocationAttr origin,
                       StringRef which) {
  if (auto named = dyn_cast_if_present<NameLoc>(origin))
    remark.attachNote(named.getChildLoc())
        << "the " << which << " layout comes from this '"
        << named.getName().getValue() << "'";
}

static void explain(LayoutConflictOp conflict, size_t numUses) {
  RankedTensorType from = conflict.getSource().getType();
  RankedTensorType to = conflict.getType();
  int64_t numWarps = getLayoutWarps(conflict);
  auto [route, cost] =
      estimateCast(getLayout(from, numWarps), getLayout(to, numWarps),
                   getStorageBytes(to.getElementType()) * CHAR_BIT);
  InFlightDiagnostic remark =
      emitRemark(conflict.getLoc())
      << "inserted a cast of " << to.dropEncoding() << " from "
      << from.getEncoding() << " to " << to.getEncoding() << ", "
      << describeRoute(route) << " (cost " << cost << ")";
  if (numUses > 1)
    remark << ", for " << numUses << " uses";
  noteOrigin(remark, conflict.getSourceOriginAttr(), "first");
  noteOrigin(remark, conflict.getResultOriginAttr(), "second");
}

namespace {
struct InsertLayoutCasts final
    : fuse::impl::InsertLayoutCastsPassBase<InsertLayoutCasts> {
  using Base::Base;

  void runOnOperation() override {
    llvm::MapVector<std::pair<Value, Type>, SmallVector<LayoutConflictOp, 2>>
        groups;
    WalkResult walk = getOperation()->walk([&](Operation *op) {
      if (!isa<LayoutCastOp, LayoutConflictOp>(op) || !getNumWarps(op))
        return WalkResult::advance();
      Value source = op->getOperand(0), result = op->getResult(0);
      if (failed(requireLayout(op, source)) ||
          failed(requireLayout(op, result)))
        return WalkResult::interrupt();
      if (source.getType() == result.getType()) {
        result.replaceAllUsesWith(source);
        op->erase();
      } else if (auto conflict = dyn_cast<LayoutConflictOp>(op)) {
        groups[{source, result.getType()}].push_back(conflict);
      }
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    for (ArrayRef<LayoutConflictOp> conflicts : llvm::make_second_range(groups))
      insertCast(conflicts);
  }

  static LogicalResult requireLayout(Operation *op, Value tile) {
    if (cast<RankedTensorType>(tile.getType()).getEncoding())
      return success();
    return op->emitOpError("has a tile without a layout; run "
                           "fuse-infer-layouts first");
  }

  void insertCast(ArrayRef<LayoutConflictOp> conflicts) {
    LayoutConflictOp first = conflicts.front();
    if (remarks)
      explain(first, conflicts.size());
    OpBuilder builder(findPlace(conflicts));
    Value cast = LayoutCastOp::create(builder, first.getLoc(), first.getType(),
                                      first.getSource());
    for (LayoutConflictOp conflict : conflicts) {
      conflict.replaceAllUsesWith(cast);
      conflict.erase();
    }
  }
};
} // namespace
