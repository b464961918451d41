//===- TileDotOp.cpp - The product of two tiles ---------------------------===//

#include "fuse-mlir/Dialect/TileOps.h"

using namespace mlir;
using namespace mlir::fuse;

Product DotOp::getProduct() {
  Type operand = getLhs().getType().getElementType();
  Type sum = getType().getElementType();
  bool hasInstruction = sum.isF32() ? operand.isF16() || operand.isBF16() ||
                                          (operand.isF32() && getTf32())
                                    : sum.isInteger(32) && operand.isInteger(8);
  Product product = {getType().getDimSize(0), getType().getDimSize(1),
                     getLhs().getType().getDimSize(1),
                     hasInstruction ? 4 / getStorageBytes(operand) : 0};
  if (hasInstruction &&
      (product.m % kMmaRows != 0 || product.n % kMmaColumns != 0 ||
       product.k % product.getMmaDepth() != 0))
    product.packed = 0;
  return product;
}

static LogicalResult verifyShapes(DotOp op) {
  RankedTensorType lhs = op.getLhs().getType(), rhs = op.getRhs().getType();
  RankedTensorType acc = op.getAcc().getType();
  for (RankedTensorType type : {lhs, rhs, acc})
    if (type.getRank() != 2)
      return op.emitOpError("works on matrices, but got ") << type;
  if (lhs.getDimSize(1) != rhs.getDimSize(0))
    return op.emitOpError("multiplies ")
           << formatShape(lhs.getShape()) << " by "
           << formatShape(rhs.getShape()) << ", but " << lhs.getDimSize(1)
           << " columns do not match " << rhs.getDimSize(0) << " rows";
  SmallVector<int64_t> shape = {lhs.getDimSize(0), rhs.getDimSize(1)};
  if (acc.getShape() != ArrayRef(shape))
    return op.emitOpError("adds a product of ")
           << formatShape(shape) << " to an accumulator of "
           << formatShape(acc.getShape());
  if (op.getType().dropEncoding() != acc.dropEncoding())
    return op.emitOpError("needs a result like its accumulator ")
           << acc.dropEncoding() << ", but got " << op.getType();
  return success();
}

static LogicalResult verifyAccumulatorLayout(DotOp op) {
  for (RankedTensorType type : {op.getAcc().getType(), op.getType()}) {
    Attribute layout = type.getEncoding();
    if (!layout || isa<TiledLayoutAttr>(layout))
      continue;
    InFlightDiagnostic error = op.emitError("Expected TiledLayout, got ")
                               << layout;
    error.attachNote()
        << "the accumulator and the result of fuse.dot are tiled; "
           "cast to a type without a layout, and inference will choose";
    return error;
  }
  return success();
}

LogicalResult DotOp::verify() {
  if (failed(verifyShapes(*this)))
    return failure();
  Type operand = getLhs().getType().getElementType();
  Type sum = getType().getElementType();
  if (getRhs().getType().getElementType() != operand)
    return emitOpError("needs operands of one element type, but got ")
           << operand << " and " << getRhs().getType().getElementType();
  if (!sum.isF32() && !sum.isF64() && !sum.isInteger(32) && !sum.isInteger(64))
    return emitOpError("accumulates in f32, f64, i32 or i64, but got ") << sum;
  if (!isStorableType(operand) || operand.isIndex() || operand.isInteger(1) ||
      operand.isFloat() != sum.isFloat() ||
      getStorageBytes(operand) > getStorageBytes(sum))
    return emitOpError("cannot accumulate products of ")
           << operand << " in " << sum;
  if (getTf32() && !(operand.isF32() && sum.isF32()))
    return emitOpError("can use tf32 only for f32 into f32");
  if ((getUnsignedLhs() || getUnsignedRhs()) && operand.isFloat())
    return emitOpError("cannot read ") << operand << " as unsigned";
  return verifyAccumulatorLayout(*this);
}
