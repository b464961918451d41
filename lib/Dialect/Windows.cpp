//===- Windows.cpp - Checks that all ops on windows share -----------------===//

#include "Windows.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::fuse;

LogicalResult fuse::verifyAccess(Operation *op, RankedTensorType tile,
                                 MemRefType buffer, int64_t alignment) {
  if (tile.getElementType() != buffer.getElementType())
    return op->emitOpError("has a tile of ")
           << tile.getElementType() << " but a buffer of "
           << buffer.getElementType();
  if (alignment < 0 || (alignment != 0 && !llvm::isPowerOf2_64(alignment)))
    return op->emitOpError("promises an alignment of ")
           << alignment << " bytes, which is not a power of two";
  return success();
}

/// Finds what constants and types show of a window that sticks out.
static LogicalResult verifyInBounds(Operation *op, ArrayRef<int64_t> shape,
                                    MemRefType buffer, ValueRange offsets) {
  SmallVector<int64_t> extents(offsets.size() - shape.size(), 1);
  llvm::append_range(extents, shape);
  for (auto [dim, offset, extent, size] :
       llvm::enumerate(offsets, extents, buffer.getShape())) {
    int64_t start = getConstantIntValue(offset).value_or(0);
    if (start < 0 || (ShapedType::isStatic(size) && start > size - extent))
      return op->emitOpError("needs its window within ")
             << buffer << ", but dimension " << dim << " has no " << extent
             << " elements from " << start;
  }
  return success();
}

LogicalResult fuse::verifyWindow(Operation *op, RankedTensorType tile,
                                 MemRefType buffer, ValueRange offsets,
                                 int64_t alignment, bool inBounds) {
  if (std::ssize(offsets) != buffer.getRank())
    return op->emitOpError("has ")
           << offsets.size() << " offsets for a buffer of rank "
           << buffer.getRank();
  if (tile.getRank() > buffer.getRank())
    return op->emitOpError("has a tile of rank ")
           << tile.getRank() << " but a buffer of rank " << buffer.getRank();
  if (inBounds && failed(verifyInBounds(op, tile.getShape(), buffer, offsets)))
    return failure();
  return verifyAccess(op, tile, buffer, alignment);
}

LogicalResult fuse::verifyPanelWindow(Operation *op, RankedTensorType tile,
                                      Value buffer, ValueRange offsets,
                                      int64_t stepBytes) {
  int64_t swizzle = getSwizzleBytes(buffer);
  if (swizzle == 0)
    return op->emitOpError("needs a fuse.shared_alloc with a swizzle, but got ")
           << buffer.getType();
  if (failed(verifyWindow(op, tile, cast<MemRefType>(buffer.getType()), offsets,
                          /*alignment=*/0, /*inBounds=*/true)))
    return failure();
  int64_t row = getConstantIntValue(offsets[offsets.size() - 2]).value_or(0);
  if (row % swizzledRows != 0 || tile.getDimSize(0) % swizzledRows != 0)
    return op->emitOpError("needs whole groups of ")
           << swizzledRows << " rows, but takes " << tile.getDimSize(0)
           << " from row " << row;
  int64_t bytes = getStorageBytes(tile.getElementType());
  int64_t start =
      getConstantIntValue(offsets.back()).value_or(0) * bytes % swizzle;
  if (start != 0 && (stepBytes == 0 || start % stepBytes != 0 ||
                     start + tile.getDimSize(1) * bytes > swizzle))
    return op->emitOpError("cannot start its window ")
           << start << " bytes into a panel of " << swizzle;
  return verifyRunsInAllThreads(op);
}

LogicalResult fuse::verifyRunsInAllThreads(Operation *op) {
  if (!op->getParentOfType<MapOp>() && !op->getParentOfType<MultiReduceOp>())
    return success();
  return op->emitOpError("needs all threads, so it cannot be in a region that "
                         "works on scalars");
}
