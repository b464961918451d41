//===- SharedMemoryOps.cpp - Verifiers for scratch and exchanges ----------===//

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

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

Value fuse::getOriginalBuffer(Value buffer) {
  if (auto view = buffer.getDefiningOp<memref::ReinterpretCastOp>();
      view &&
      llvm::all_of(view->getUsers(), llvm::IsaPred<TmaLoadOp, TmaStoreOp>))
    return getOriginalBuffer(view.getSource());
  auto argument = dyn_cast<BlockArgument>(buffer);
  auto region =
      argument
          ? dyn_cast_if_present<InlineOp>(argument.getOwner()->getParentOp())
          : InlineOp();
  return region ? getOriginalBuffer(region.getInputs()[argument.getArgNumber()])
                : buffer;
}

int64_t fuse::getSwizzleBytes(Value buffer) {
  auto alloc = getOriginalBuffer(buffer).getDefiningOp<SharedAllocOp>();
  return alloc ? alloc.getSwizzle() : 0;
}

void SharedAllocOp::build(OpBuilder &builder, OperationState &state,
                          ArrayRef<int64_t> shape, Type elementType,
                          StringRef purpose, int64_t swizzle) {
  auto space =
      builder.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup);
  build(builder, state, MemRefType::get(shape, elementType, AffineMap(), space),
        /*alignment=*/IntegerAttr(), /*offset=*/IntegerAttr(),
        builder.getStringAttr(purpose), swizzle);
}

int64_t SharedAllocOp::getNumBytes() {
  return getType().getNumElements() *
         getStorageBytes(getType().getElementType());
}

uint64_t SharedAllocOp::getStartAlignment() {
  return std::max<uint64_t>(getAlignment(), swizzledRows * getSwizzle());
}

static LogicalResult verifySwizzle(SharedAllocOp op) {
  int64_t swizzle = op.getSwizzle();
  if (swizzle == 0)
    return success();
  if (!llvm::is_contained({32, 64, 128}, swizzle))
    return op.emitOpError("needs a swizzle of 32, 64 or 128 bytes, but got ")
           << swizzle;
  ArrayRef<int64_t> shape = op.getType().getShape();
  if (shape.size() < 2 || shape[shape.size() - 2] % swizzledRows != 0)
    return op.emitOpError("can swizzle only matrices with a multiple of ")
           << swizzledRows << " rows, but got " << op.getType();
  int64_t bytes = shape.back() * getStorageBytes(op.getType().getElementType());
  if (bytes % swizzle != 0)
    return op.emitOpError("has rows of ")
           << bytes << " bytes, which a swizzle of " << swizzle
           << " does not divide";
  return success();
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
  if (failed(verifySwizzle(*this)))
    return failure();
  alignment = getStartAlignment();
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
