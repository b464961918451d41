//===- ExpandCasts.cpp - Casts that need shared memory --------------------===//

#include "Accesses.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Layout/CastPlan.h"
#include "fuse-mlir/Target/Chip.h"
#include "fuse-mlir/Transforms/SharedMemory/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_EXPANDCASTSPASS
#include "fuse-mlir/Transforms/SharedMemory/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// A small tile is stored as soon as it exists, so that one barrier may serve
/// several casts. A large one would hold its memory for too long.
static void setStorePoint(OpBuilder &builder, LayoutCastOp op) {
  RankedTensorType type = op.getType();
  Operation *producer = op.getSource().getDefiningOp();
  if (producer && producer->getBlock() == op->getBlock() &&
      type.getNumElements() * getStorageBytes(type.getElementType()) <=
          smallBufferBytes)
    builder.setInsertionPointAfter(producer);
  else
    builder.setInsertionPoint(op);
}

/// The route that suits any two layouts: the whole tile, row-major.
static Value expandGenerally(LayoutCastOp op) {
  RankedTensorType type = op.getType();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  setStorePoint(builder, op);
  Value buffer = SharedAllocOp::create(builder, type.getShape(),
                                       type.getElementType(), "exchange");
  SmallVector<Value> origin(type.getRank(),
                            arith::ConstantIndexOp::create(builder, 0));
  StoreOp::create(builder, op.getSource(), buffer, origin);
  builder.setInsertionPoint(op);
  return LoadOp::create(builder, type, buffer, origin, /*fill=*/Value());
}

static Value expandInRounds(LayoutCastOp op, const SharedPlan &plan,
                            const SharedOptions &options) {
  RankedTensorType to = op.getType();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  setStorePoint(builder, op);
  Value buffer = SharedAllocOp::create(builder, plan.bufferElements,
                                       to.getElementType(), "exchange");
  Value result;
  for (int64_t round : llvm::seq(plan.getNumRounds())) {
    ExchangeStoreOp::create(builder, op.getSource(), buffer, to, round,
                            options.budgetBytes, options.hasStoreMatrix);
    builder.setInsertionPoint(op);
    result = ExchangeLoadOp::create(
        builder, to, buffer, result, op.getSource().getType(), round,
        options.budgetBytes, options.hasStoreMatrix);
  }
  return result;
}

/// At most `wanted`, and if possible no more than the kernel's buffers leave.
static int64_t getBudget(TileKernelOp kernel, const Chip &chip,
                         int64_t wanted) {
  int64_t left = chip.getMaxSharedBytesPerBlock();
  kernel.walk([&](SharedAllocOp op) {
    left -= llvm::alignTo(op.getNumBytes(), op.getStartAlignment());
  });
  return std::clamp(wanted, int64_t{1}, std::max(left, smallBufferBytes));
}

namespace {
struct ExpandCasts final : fuse::impl::ExpandCastsPassBase<ExpandCasts> {
  using Base::Base;

  void runOnOperation() override {
    TileKernelOp kernel = getOperation();
    const Chip *target = lookupChipOrError(chip, kernel.getLoc());
    if (!target || failed(requireLayouts(kernel)))
      return signalPassFailure();
    SharedOptions options = {.budgetBytes = getBudget(kernel, *target, budget),
                             .hasStoreMatrix =
                                 target->has(ChipFeature::StMatrix)};
    kernel.walk([&](LayoutCastOp op) {
      if (Value result = expand(op, getLayoutWarps(op), options)) {
        op.replaceAllUsesWith(result);
        op.erase();
      }
    });
  }

  /// Returns null for a cast that stays within warps.
  Value expand(LayoutCastOp op, int64_t numWarps,
               const SharedOptions &options) const {
    Layout from = getLayout(op.getSource().getType(), numWarps);
    Layout to = getLayout(op.getType(), numWarps);
    if (from.isSplat() || from.hasSameOwners(to))
      return {};
    if (general)
      return expandGenerally(op);
    int64_t bits = 8 * getStorageBytes(op.getType().getElementType());
    if (estimateCast(from, to, bits).route != CastRoute::SharedMemory)
      return {};
    return expandInRounds(op, planThroughShared(from, to, bits, options),
                          options);
  }
};
} // namespace
