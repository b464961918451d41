//===- BulkCopyOps.cpp - Verifiers for TMA and mbarriers ------------------===//
//
// The limits on tensor maps are those of cuTensorMapEncodeTiled.
//
//===----------------------------------------------------------------------===//

#include "Windows.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr int64_t maxMapRank = 5;
static constexpr int64_t maxBoxSide = 256;

//===----------------------------------------------------------------------===//
// mbarriers
//===----------------------------------------------------------------------===//

LogicalResult MBarrierInitOp::verify() {
  auto alloc = getMbarriers().getDefiningOp<SharedAllocOp>();
  if (!alloc || !isa<TileKernelOp>((*this)->getParentOp()))
    return emitOpError("must be directly in a kernel, on a fuse.shared_alloc");
  for (Operation *user : alloc->getUsers())
    if (user != *this &&
        !isa<MBarrierArriveOp, MBarrierWaitOp, TmaLoadOp>(user))
      return user->emitOpError("cannot be used on a buffer of mbarriers");
  return success();
}

template <typename Op>
static LogicalResult verifyMBarrier(Op op) {
  if (llvm::none_of(op.getMbarriers().getUsers(), [&](Operation *user) {
        Operation *use = user->getBlock()->findAncestorOpInBlock(*op);
        return isa<MBarrierInitOp>(user) && use && user->isBeforeInBlock(use);
      }))
    return op.emitOpError("needs a fuse.mbarrier_init before it");
  auto one = RankedTensorType::get({}, IntegerType::get(op.getContext(), 64));
  if (failed(verifyWindow(op, one, op.getMbarriers().getType(), op.getIndex(),
                          /*alignment=*/0, /*inBounds=*/true)))
    return failure();
  return verifyRunsInAllThreads(op);
}

LogicalResult MBarrierArriveOp::verify() { return verifyMBarrier(*this); }
LogicalResult MBarrierWaitOp::verify() { return verifyMBarrier(*this); }

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

BlockArgument fuse::getKernelArgument(Value value) {
  if (auto cast = value.getDefiningOp<arith::IndexCastOp>();
      cast && cast.getType().isIndex())
    value = cast.getIn();
  auto argument = dyn_cast<BlockArgument>(value);
  return argument && isa<TileKernelOp>(argument.getOwner()->getParentOp())
             ? argument
             : nullptr;
}

/// Dynamic strides are left to the launch.
static LogicalResult verifyMapped(Operation *op, Value global,
                                  ValueRange offsets) {
  auto view = global.getDefiningOp<memref::ReinterpretCastOp>();
  if (!getKernelArgument(view ? view.getSource() : global))
    return op->emitOpError(
        "needs an argument of the kernel on its global side");
  if (view && !llvm::all_of(view->getOperands(), getKernelArgument))
    return op->emitOpError(
        "needs a view that the launch can make; its offset, sizes and "
        "strides must be static, or arguments of the kernel");
  auto type = cast<MemRefType>(global.getType());
  if (type.getRank() > maxMapRank)
    return op->emitOpError("takes buffers up to rank ")
           << maxMapRank << ", but got " << type;
  auto [distances, start] = type.getStridesAndOffset();
  if (distances.pop_back_val() != 1)
    return op->emitOpError("needs a last stride of 1, but got ") << type;
  distances.push_back(start);
  distances.push_back(std::abs(getConstantIntValue(offsets.back()).value_or(0) %
                               bufferAlignment));
  int64_t step = bufferAlignment / getStorageBytes(type.getElementType());
  for (int64_t distance : distances)
    if (ShapedType::isStatic(distance) &&
        (distance < 0 || distance % step != 0))
      return op->emitOpError(
                 "needs the window's rows to start at multiples of ")
             << bufferAlignment << " bytes of " << type
             << "; fuse.async_copy and fuse.store take any";
  return success();
}

static LogicalResult verifyBulkCopy(Operation *op, ArrayRef<int64_t> shape,
                                    Value global, ValueRange globalOffsets,
                                    Value shared, ValueRange sharedOffsets) {
  if (shape.size() != 2 || shape[0] > maxBoxSide ||
      llvm::errorToBool(verifyTileShape(shape)))
    return op->emitOpError("needs a window of 2 dimensions and up to ")
           << maxBoxSide << " rows, but got " << formatShape(shape);
  auto tile = RankedTensorType::get(shape, getElementTypeOrSelf(shared));
  if (failed(verifyPanelWindow(op, tile, shared, sharedOffsets)) ||
      failed(verifyWindow(op, tile, cast<MemRefType>(global.getType()),
                          globalOffsets, /*alignment=*/0, /*inBounds=*/false)))
    return failure();
  int64_t bytes = shape[1] * getStorageBytes(tile.getElementType());
  if (bytes % getSwizzleBytes(shared) != 0)
    return op->emitOpError("copies whole panels of ")
           << getSwizzleBytes(shared) << " bytes, but its rows have " << bytes;
  return verifyMapped(op, global, globalOffsets);
}

/// TMA's view of global memory is not coherent with that of the threads.
static LogicalResult verifyAlone(Operation *op, Value global,
                                 function_ref<bool(Operation *)> isHarmless) {
  if (auto view = global.getDefiningOp<memref::ReinterpretCastOp>())
    global = view.getSource();
  SmallVector<Operation *> users;
  for (Operation *user : global.getUsers())
    if (isa<memref::ReinterpretCastOp>(user))
      llvm::append_range(users, user->getUsers());
    else
      users.push_back(user);
  auto *other = llvm::find_if_not(users, [&](Operation *user) {
    return isa<memref::DimOp, memref::ExtractStridedMetadataOp>(user) ||
           isHarmless(user);
  });
  if (other == users.end())
    return success();
  InFlightDiagnostic error =
      op->emitOpError("cannot be ordered with another access to its buffer");
  error.attachNote((*other)->getLoc()) << "that is here";
  return error;
}

LogicalResult TmaLoadOp::verify() {
  if (failed(verifyBulkCopy(*this, getShape(), getSource(), getSourceOffsets(),
                            getDest(), getDestOffsets())) ||
      failed(verifyMBarrier(*this)))
    return failure();
  return verifyAlone(*this, getSource(), [](Operation *user) {
    return !isa<InlineOp, ScatterOp, StoreOp, TmaStoreOp, memref::StoreOp>(
        user);
  });
}

LogicalResult TmaStoreOp::verify() {
  if (failed(verifyBulkCopy(*this, getShape(), getDest(), getDestOffsets(),
                            getSource(), getSourceOffsets())))
    return failure();
  return verifyAlone(*this, getDest(), llvm::IsaPred<TmaStoreOp>);
}
