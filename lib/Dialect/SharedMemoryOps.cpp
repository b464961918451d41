//===- SharedMemoryOps.cpp - Verifiers for scratch and exchanges ----------===//

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::fuse;

/// Far more than any chip has, and too little to overflow a sum of sizes.
static constexpr uint64_t maxBufferBytes = uint64_t{1} << 30;

/// What the widest swizzle of the hardware needs.
static constexpr uint64_t maxAlignment = 1024;

bool fuse::isSharedBuffer(MemRefType type) {
  auto space =
      dyn_cast_if_present<gpu::AddressSpaceAttr>(type.getMemorySpace());
  return space && space.getValue() == gpu::AddressSpace::Workgroup;
}

void SharedAllocOp::build(OpBuilder &builder, OperationState &state,
                          ArrayRef<int64_t> shape, Type elementType,
                          StringRef purpose) {
  auto space =
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  build(builder, state, MemRefType::get(shape, elementType, AffineMap(), space),
        /*alignment=*/IntegerAttr(), /*offset=*/IntegerAttr(),
        builder.getStringAttr(purpose));
}

int64_t SharedAllocOp::getNumBytes() {
  return getType().getNumElements() *
         getStorageBytes(getType().getElementType());
}

LogicalResult SharedAllocOp::verify() {
  MemRefType type = getType();
  if (!isSharedBuffer(type) || !type.getLayout().isIdentity())
    return emitOpError("needs a row-major memref in "
                       "#gpu.address_space<workgroup>, but got ")
           << type;
  uint64_t bytes = getStorageBytes(type.getElementType());
  for (uint64_t size : type.getShape())
    bytes = llvm::SaturatingMultiply(bytes, size);
  if (bytes > maxBufferBytes)
    return emitOpError("asks for over a gigabyte of shared memory");
  uint64_t alignment = getAlignment();
  if (!llvm::isPowerOf2_64(alignment) || alignment < bufferAlignment ||
      alignment > maxAlignment)
    return emitOpError("needs an alignment that is a power of two from ")
           << bufferAlignment << " to " << maxAlignment;
  if (getOffset().value_or(0) % alignment != 0)
    return emitOpError("is placed at ")
           << *getOffset() << ", which is not a multiple of " << alignment;
  return success();
}

/// Whether round and buffer fit the plan is left to the lowering, which has it.
static LogicalResult verifyExchange(Operation *op, RankedTensorType from,
                                    RankedTensorType to, MemRefType buffer) {
  if (from.dropEncoding() != to.dropEncoding())
    return op->emitOpError("changes more than the layout");
  for (RankedTensorType tile : {from, to}) {
    if (!isLayoutAttr(tile.getEncoding()) ||
        (isa<SplatLayoutAttr>(tile.getEncoding()) && tile.getNumElements() > 1))
      return op->emitOpError("needs tiled or strided layouts, but got ")
             << tile;
    llvm::Expected<Layout> layout =
        resolveLayout(tile.getEncoding(), tile.getShape(), getLayoutWarps(op));
    if (!layout)
      return op->emitOpError(toString(layout.takeError()));
  }
  if (!isSharedBuffer(buffer) || buffer.getElementType() != to.getElementType())
    return op->emitOpError("needs a shared buffer of ") << to.getElementType();
  return success();
}

LogicalResult ExchangeStoreOp::verify() {
  return verifyExchange(*this, getTile().getType(), getTo(),
                        getBuffer().getType());
}

LogicalResult ExchangeLoadOp::verify() {
  return verifyExchange(*this, getFrom(), getType(), getBuffer().getType());
}
