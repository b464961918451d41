//===- Legality.cpp - What a tile kernel may hold -------------------------===//

#include "Legality.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isTileOrBuffer(Type type) {
  return isa<TensorType, BaseMemRefType, AccumulatorType>(type);
}

bool fuse::usesTilesOrBuffers(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isTileOrBuffer) ||
         llvm::any_of(op->getResultTypes(), isTileOrBuffer);
}

static bool isFromDialect(Operation *op, ArrayRef<StringRef> names) {
  return llvm::is_contained(names, op->getName().getDialectNamespace());
}

/// Whether `op` may stand anywhere. Its scalars are the same in all threads,
/// which is what makes it safe to put barriers under conditions.
static bool isTileLevel(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !usesTilesOrBuffers(op) ||
           isa<DenseElementsAttr>(constant.getValue());
  if (isFromDialect(op, {"arith", "math"}))
    return !usesTilesOrBuffers(op) ||
           (op->hasTrait<OpTrait::Elementwise>() &&
            isa<TensorType>(op->getResult(0).getType()));
  if (isFromDialect(op, {"index", "ub"}))
    return !usesTilesOrBuffers(op);
  if (isa<memref::ReinterpretCastOp>(op))
    return llvm::all_of(op->getUsers(), llvm::IsaPred<TmaLoadOp, TmaStoreOp>);
  if (isFromDialect(op, {"fuse"}))
    return !isa<LaunchOp, KernelOp>(op);
  return isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp, scf::WhileOp,
             scf::ConditionOp, scf::YieldOp, affine::AffineApplyOp,
             affine::AffineMinOp, affine::AffineMaxOp, gpu::BlockIdOp,
             gpu::GridDimOp, gpu::BarrierOp, memref::DimOp, memref::LoadOp,
             memref::StoreOp, memref::ExtractStridedMetadataOp>(op);
}

static bool isThreadLevel(Operation *op) {
  return isa<memref::ExtractAlignedPointerAsIndexOp>(op) ||
         (isFromDialect(op, {"gpu", "llvm", "nvvm", "vector"}) &&
          !usesTilesOrBuffers(op));
}

static std::optional<ChipFeature> getNeededFeature(Operation *op) {
  if (isa<WgmmaInitOp, WgmmaOp, WgmmaResultOp, WgmmaWaitOp>(op))
    return ChipFeature::Wgmma;
  if (isa<MBarrierInitOp, TmaStoreOp, TmaWaitOp>(op))
    return ChipFeature::Tma;
  if (auto scope = dyn_cast<WarpScopeOp>(op); scope && scope.getRegisters())
    return ChipFeature::SetMaxRegisters;
  return std::nullopt;
}

static LogicalResult checkOp(Operation *op, const Chip &chip) {
  if (std::optional<ChipFeature> feature = getNeededFeature(op);
      feature && !chip.has(*feature))
    return op->emitOpError("is not available on ")
           << chip.name << "; compile for sm_90a";
  if (auto alloc = dyn_cast<SharedAllocOp>(op); alloc && !alloc.getOffset())
    return op->emitOpError(
        "has no offset; run fuse-allocate-shared-memory first");
  if (isTileLevel(op))
    return success();
  if (isThreadLevel(op)) {
    if (op->getParentOfType<InlineOp>() || op->getParentOfType<MapOp>())
      return success();
    return op->emitOpError("works on one thread, so it must be in fuse.inline");
  }
  return op->emitOpError("is not supported in a tile kernel");
}

LogicalResult fuse::checkLowerable(TileKernelOp kernel, const Chip &chip) {
  if (failed(requireLayouts(kernel)))
    return failure();
  WalkResult walk = kernel.getBody()->walk<WalkOrder::PreOrder>(
      [&](Operation *op) -> WalkResult { return checkOp(op, chip); });
  return failure(walk.wasInterrupted());
}
