//===- TileMemoryOps.cpp - Verifiers for loads, stores and copies ---------===//
//
// A read and its matching write share their checks.
//
//===----------------------------------------------------------------------===//

#include "Windows.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SmallSet.h"

using namespace mlir;
using namespace mlir::fuse;

/// A splat layout has room for one value, so it can only take one element.
static LogicalResult verifyLoadedLayout(Operation *op, RankedTensorType tile) {
  Attribute layout = tile.getEncoding();
  if (!isa_and_present<SplatLayoutAttr>(layout) || tile.getNumElements() == 1)
    return success();
  InFlightDiagnostic error = op->emitError()
                             << op->getName().getStringRef()
                             << " has an unsupported layout: " << layout;
  error.attachNote() << "a splat holds one value, and this tile has "
                     << tile.getNumElements() << " elements";
  error.attachNote() << "ask for a tiled or strided layout, leave the layout "
                        "to inference, or load a scalar and use fuse.splat";
  return error;
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

LogicalResult LoadOp::verify() {
  Type element = getType().getElementType();
  if (getFill() && getFill().getType() != element)
    return emitOpError("fills a tile of ")
           << element << " with " << getFill().getType();
  if (failed(verifyWindow(*this, getType(), getSource().getType(), getOffsets(),
                          getAlignment(), getInBounds())))
    return failure();
  return verifyLoadedLayout(*this, getType());
}

LogicalResult StoreOp::verify() {
  return verifyWindow(*this, getValue().getType(), getDest().getType(),
                      getOffsets(), getAlignment(), getInBounds());
}

//===----------------------------------------------------------------------===//
// Offsets and masks
//===----------------------------------------------------------------------===//

static LogicalResult verifyOrder(Operation *op, ArrayRef<int64_t> order,
                                 int64_t rank) {
  llvm::SmallSet<int64_t, 8> seen;
  for (int64_t dim : order)
    if (dim < 0 || dim >= rank || !seen.insert(dim).second)
      return op->emitOpError("has the order [")
             << order << "], which must list distinct dimensions below "
             << rank;
  return success();
}

template <typename AddressedOp>
static LogicalResult verifyAddressing(AddressedOp op, RankedTensorType tile,
                                      MemRefType buffer) {
  SmallVector<int64_t> runs(tile.getShape());
  if (IntegerAttr runDim = op.getRunDimAttr()) {
    if (runDim.getInt() < 0 || runDim.getInt() >= tile.getRank())
      return op.emitOpError("has runs along dimension ")
             << runDim.getInt() << " of a tile of rank " << tile.getRank();
    runs[runDim.getInt()] = 1;
  }
  RankedTensorType offsets = op.getOffsets().getType();
  if (offsets.getShape() != ArrayRef(runs))
    return op.emitOpError("needs offsets of shape [")
           << runs << "], but got " << offsets;
  if (auto mask = op.getMask()) {
    ArrayRef<int64_t> shape = mask.getType().getShape();
    if (shape != offsets.getShape() && shape != tile.getShape())
      return op.emitOpError("needs a mask with the shape of the offsets or of "
                            "the tile, but got ")
             << mask.getType();
  }
  if (failed(verifyOrder(op, op.getOrder(), tile.getRank())))
    return failure();
  return verifyAccess(op, tile, buffer, op.getAlignment());
}

static IntegerAttr getOptionalAttr(Builder &builder,
                                   std::optional<int64_t> value) {
  return value ? builder.getI64IntegerAttr(*value) : IntegerAttr();
}

void GatherOp::build(OpBuilder &builder, OperationState &state, Type result,
                     Value source, Value offsets, Value mask,
                     std::optional<int64_t> runDim, int64_t alignment,
                     ArrayRef<int64_t> order) {
  build(builder, state, result, source, offsets, mask,
        getOptionalAttr(builder, runDim), alignment, order);
}

LogicalResult GatherOp::verify() {
  if (failed(verifyAddressing(*this, getType(), getSource().getType())))
    return failure();
  return verifyLoadedLayout(*this, getType());
}

void ScatterOp::build(OpBuilder &builder, OperationState &state, Value value,
                      Value dest, Value offsets, Value mask,
                      std::optional<int64_t> runDim, int64_t alignment,
                      ArrayRef<int64_t> order) {
  build(builder, state, value, dest, offsets, mask,
        getOptionalAttr(builder, runDim), alignment, order);
}

LogicalResult ScatterOp::verify() {
  return verifyAddressing(*this, getValue().getType(), getDest().getType());
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

/// Returns the tile that the copy stands for.
template <typename CopyOp>
static FailureOr<RankedTensorType> verifyCopy(CopyOp op) {
  MemRefType source = op.getSource().getType(), dest = op.getDest().getType();
  if (isSharedBuffer(source) || !isSharedBuffer(dest))
    return op.emitOpError("copies only from global to shared memory");
  if (source.getElementType() != dest.getElementType() ||
      !isTileElement(dest.getElementType()))
    return op.emitOpError("cannot copy ")
           << source.getElementType() << " to " << dest.getElementType();
  if (failed(verifyRunsInAllThreads(op)))
    return failure();
  auto shape = llvm::to_vector(op.getShape());
  if (shape.empty())
    return op.emitOpError("needs a window of at least one dimension");
  if (llvm::Error error = verifyTileShape(shape))
    return op.emitOpError("has an unfit window: ")
           << toString(std::move(error));
  auto tile = RankedTensorType::get(shape, dest.getElementType());
  if (failed(verifyWindow(op, tile, dest, op.getDestOffsets(),
                          op.getAlignment(), /*inBounds=*/true)))
    return failure();
  return tile;
}

LogicalResult AsyncCopyOp::verify() {
  FailureOr<RankedTensorType> tile = verifyCopy(*this);
  if (failed(tile))
    return failure();
  return verifyWindow(*this, *tile, getSource().getType(), getSourceOffsets(),
                      getAlignment(), getInBounds());
}

SmallVector<int64_t> AsyncGatherOp::getShape() {
  SmallVector<int64_t> shape(getOffsets().getType().getShape());
  if (!shape.empty())
    shape.back() =
        llvm::SaturatingMultiply<uint64_t>(shape.back(), getLength());
  return shape;
}

LogicalResult AsyncGatherOp::verify() {
  if (getMask() &&
      getMask().getType().getShape() != getOffsets().getType().getShape())
    return emitOpError("needs a mask with the shape of the offsets, but got ")
           << getMask().getType();
  return verifyCopy(*this);
}
