//===- TileShapeOps.cpp - Verifiers for making and rearranging tiles ------===//
//
// Only shapes are checked. Layouts that disagree are inference's to repair.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::fuse;

LogicalResult IotaOp::verify() {
  RankedTensorType type = getType();
  int64_t dimension = getDimensionAttr().getInt();
  if (dimension < 0 || dimension >= type.getRank())
    return emitOpError("counts along dimension ")
           << dimension << " of a tile of rank " << type.getRank();
  int64_t last = type.getDimSize(dimension) - 1;
  auto element = dyn_cast<IntegerType>(type.getElementType());
  if (element && !llvm::isUIntN(element.getWidth(), last))
    return emitOpError("counts to ")
           << last << ", which does not fit " << element;
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getSource().getType().getShape();
  ArrayRef<int64_t> to = getType().getShape();
  if (from.size() != to.size()) {
    InFlightDiagnostic error = emitOpError("changes the rank from ")
                               << from.size() << " to " << to.size();
    error.attachNote() << "add dimensions of size 1 with fuse.reshape first";
    return error;
  }
  for (auto [dim, before, after] : llvm::enumerate(from, to))
    if (before != 1 && before != after)
      return emitOpError("changes dimension ")
             << dim << " from " << before << " to " << after
             << ", but only a size of 1 can grow";
  return success();
}

LogicalResult ReshapeOp::verify() {
  int64_t before = getSource().getType().getNumElements();
  int64_t after = getType().getNumElements();
  if (before != after)
    return emitOpError("changes the number of elements from ")
           << before << " to " << after;
  return success();
}

LogicalResult TransposeOp::verify() {
  ArrayRef<int64_t> shape = getSource().getType().getShape();
  ArrayRef<int64_t> permutation = getPermutation();
  auto dims = llvm::seq<int64_t>(shape.size());
  if (!std::ranges::is_permutation(permutation, llvm::to_vector(dims)))
    return emitOpError("needs a permutation of the source's ")
           << shape.size() << " dimensions, but got [" << permutation << "]";
  SmallVector<int64_t> expected = applyPermutation(shape, permutation);
  if (getType().getShape() != ArrayRef(expected))
    return emitOpError("gives the shape [")
           << expected << "], but the result is " << getType();
  return success();
}

LogicalResult LayoutCastOp::verify() {
  Attribute from = getSource().getType().getEncoding();
  if (!from || isa<SplatLayoutAttr>(from) || getType().getNumElements() == 1 ||
      !isa_and_present<SplatLayoutAttr>(getType().getEncoding()))
    return success();
  InFlightDiagnostic error = emitOpError("cannot make a splat of a tile in ")
                             << from << ", whose elements may differ";
  error.attachNote() << "a splat comes from a constant, fuse.splat, or the "
                        "broadcast of a single element";
  return error;
}
