//===- TileRegionOps.cpp - Verifiers for reductions and maps --------------===//
//
// Errors that start with a capital letter have a documented wording, which
// people search for. Their notes say the rest.
//
//===----------------------------------------------------------------------===//

#include "CombiningKinds.h"
#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::fuse;

static RankedTensorType getTensorType(Value tile) {
  return cast<RankedTensorType>(tile.getType());
}

static SmallVector<Type> getElementTypes(ValueRange tiles) {
  return llvm::map_to_vector(
      tiles, [](Value tile) { return getElementTypeOrSelf(tile); });
}

static LogicalResult verifySameShape(Operation *op, ValueRange tiles,
                                     ArrayRef<int64_t> shape, StringRef role) {
  for (Value tile : tiles)
    if (getTensorType(tile).getShape() != shape)
      return op->emitOpError("needs ") << role << " of shape [" << shape
                                       << "], but got " << tile.getType();
  return success();
}

/// Checks a region that works on one element at a time.
static LogicalResult verifyScalarRegion(Operation *op, Block &body,
                                        TypeRange arguments,
                                        TypeRange results) {
  if (body.getArgumentTypes() != arguments)
    return op->emitOpError("needs a region that takes (")
           << arguments << "), but it takes (" << body.getArgumentTypes()
           << ")";
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (!yield)
    return op->emitOpError("needs a region that ends in fuse.yield");
  if (yield->getOperandTypes() != results)
    return op->emitOpError("needs a region that yields (")
           << results << "), but it yields (" << yield->getOperandTypes()
           << ")";
  WalkResult walk = body.walk([](Operation *nested) {
    if (llvm::none_of(nested->getOperandTypes(), llvm::IsaPred<TensorType>) &&
        llvm::none_of(nested->getResultTypes(), llvm::IsaPred<TensorType>))
      return WalkResult::advance();
    nested->emitOpError("uses a tile in a region that works on scalars");
    return WalkResult::interrupt();
  });
  return failure(walk.wasInterrupted());
}

//===----------------------------------------------------------------------===//
// MultiReduceOp
//===----------------------------------------------------------------------===//

static SmallVector<int64_t> dropDimension(ArrayRef<int64_t> shape,
                                          int64_t dim) {
  SmallVector<int64_t> rest(shape);
  rest.erase(rest.begin() + dim);
  return rest;
}

static SmallVector<Type> getReducedTypes(ValueRange sources,
                                         ValueRange accumulators, int64_t dim) {
  if (!accumulators.empty())
    return llvm::to_vector(accumulators.getTypes());
  return llvm::map_to_vector(sources, [&](Value source) -> Type {
    RankedTensorType type = getTensorType(source);
    return RankedTensorType::get(dropDimension(type.getShape(), dim),
                                 type.getElementType());
  });
}

void MultiReduceOp::build(OpBuilder &builder, OperationState &state,
                          Value source, Value accumulator, int64_t dim,
                          vector::CombiningKind kind) {
  ValueRange accumulators =
      accumulator ? ValueRange(accumulator) : ValueRange();
  build(builder, state, getReducedTypes(source, accumulators, dim), source,
        accumulators, builder.getDenseI64ArrayAttr(dim),
        vector::CombiningKindAttr::get(builder.getContext(), kind));
}

void MultiReduceOp::build(OpBuilder &builder, OperationState &state,
                          ValueRange sources, ValueRange accumulators,
                          int64_t dim) {
  build(builder, state, getReducedTypes(sources, accumulators, dim), sources,
        accumulators, builder.getDenseI64ArrayAttr(dim),
        vector::CombiningKindAttr());
}

static LogicalResult verifyReducedDimension(MultiReduceOp op) {
  if (op.getDims().size() != 1) {
    InFlightDiagnostic error =
        op.emitOpError("Only 1 reduction dimension is supported.");
    error.attachNote() << "this one names [" << op.getDims()
                       << "]; reduce one dimension after another";
    return error;
  }
  int64_t rank = getTensorType(op.getSources().front()).getRank();
  if (op.getDim() < 0 || op.getDim() >= rank)
    return op.emitOpError("reduces dimension ")
           << op.getDim() << " of a tile of rank " << rank;
  return success();
}

static LogicalResult verifyReducedTypes(MultiReduceOp op) {
  ArrayRef<int64_t> shape = getTensorType(op.getSources().front()).getShape();
  SmallVector<int64_t> reduced = dropDimension(shape, op.getDim());
  if (failed(verifySameShape(op, op.getSources(), shape, "sources")) ||
      failed(verifySameShape(op, op.getResults(), reduced, "results")) ||
      failed(
          verifySameShape(op, op.getAccumulators(), reduced, "accumulators")))
    return failure();
  SmallVector<Type> elements = getElementTypes(op.getSources());
  if (getElementTypes(op.getResults()) != elements)
    return op.emitOpError("needs results with the sources' element types (")
           << elements << ")";
  if (!op.getAccumulators().empty() &&
      getElementTypes(op.getAccumulators()) != elements)
    return op.emitOpError("needs no accumulators, or ones with the sources' "
                          "element types (")
           << elements << ")";
  return success();
}

static LogicalResult verifyKind(MultiReduceOp op) {
  std::optional<vector::CombiningKind> kind = op.getKind();
  if (kind.has_value() != op.getCombiner().empty())
    return op.emitOpError("needs either a kind or a combiner region");
  if (!kind)
    return success();
  if (op.getSources().size() != 1)
    return op.emitOpError("needs a combiner region for several sources");
  Type element = getElementTypeOrSelf(op.getSources().front());
  if (fitsElementType(*kind, element))
    return success();
  InFlightDiagnostic error = op.emitOpError("Unsupported reduction kind: ")
                             << vector::stringifyCombiningKind(*kind);
  error.attachNote() << "the kinds for " << element << " are add, mul, "
                     << (isa<FloatType>(element)
                             ? "minnumf, maxnumf, minimumf and maximumf"
                             : "minsi, maxsi, minui, maxui, and, or and xor");
  return error;
}

static LogicalResult verifySourceLayout(MultiReduceOp op, Value source) {
  RankedTensorType type = getTensorType(source);
  Attribute layout = type.getEncoding();
  if (!layout || isa<TiledLayoutAttr>(layout))
    return success();
  InFlightDiagnostic error = op.emitOpError("Unsupported layout: ") << layout;
  error.attachNote(source.getLoc())
      << "the source gets that layout here, and a reduction needs a tiled one";
  error.attachNote() << "put a fuse.layout_cast to a tiled layout before the "
                        "reduction, such as "
                     << pickTiledLayout(type, getLayoutWarps(op))
                     << ", or leave the layout to inference";
  return error;
}

/// Only a splat or a tiled layout can come out of a tiled one.
static LogicalResult verifyResultLayout(MultiReduceOp op, Value source,
                                        Value result) {
  RankedTensorType from = getTensorType(source);
  RankedTensorType to = getTensorType(result);
  if (!from.getEncoding() || !to.getEncoding() ||
      isa<TiledLayoutAttr>(to.getEncoding()))
    return success();
  auto resolve = [&](RankedTensorType type) {
    return expectedToOptional(
        resolveLayout(type.getEncoding(), type.getShape(), getLayoutWarps(op)));
  };
  // A layout that does not fit is the scope's to report.
  std::optional<Layout> before = resolve(from);
  std::optional<Layout> after = resolve(to);
  if (!before || !after)
    return success();
  Layout reduced = before->reduce(op.getDim());
  if (reduced.hasSameOwners(*after))
    return success();
  InFlightDiagnostic error = op.emitOpError("Expected TiledLayout, got ")
                             << to.getEncoding();
  error.attachNote() << "reducing the source leaves "
                     << getLayoutAttr(op.getContext(), reduced)
                     << "; put a fuse.layout_cast after the reduction, or "
                        "leave the result's layout to inference";
  return error;
}

static LogicalResult verifyAccumulatorLayout(MultiReduceOp op,
                                             Value accumulator, Value result) {
  Attribute given = getTensorType(accumulator).getEncoding();
  Attribute output = getTensorType(result).getEncoding();
  if (!given || !output || layoutsAgree(op, accumulator, result))
    return success();
  InFlightDiagnostic error = op.emitOpError("Output layout ")
                             << output << " must match the accumulator layout "
                             << given;
  error.attachNote(accumulator.getLoc())
      << "the accumulator gets its layout here";
  error.attachNote() << "put a fuse.layout_cast to the output's layout on the "
                        "accumulator, or leave either layout to inference";
  return error;
}

LogicalResult MultiReduceOp::verify() {
  if (getSources().empty())
    return emitOpError("needs a source");
  if (failed(verifyReducedDimension(*this)) ||
      failed(verifyReducedTypes(*this)) || failed(verifyKind(*this)))
    return failure();
  for (Value source : getSources())
    if (failed(verifySourceLayout(*this, source)))
      return failure();
  for (auto [accumulator, result] : llvm::zip(getAccumulators(), getResults()))
    if (failed(verifyAccumulatorLayout(*this, accumulator, result)))
      return failure();
  for (auto [source, result] : llvm::zip_equal(getSources(), getResults()))
    if (failed(verifyResultLayout(*this, source, result)))
      return failure();
  return success();
}

LogicalResult MultiReduceOp::verifyRegions() {
  if (getCombiner().empty())
    return success();
  SmallVector<Type> elements = getElementTypes(getSources());
  SmallVector<Type> bothSides = elements;
  llvm::append_range(bothSides, elements);
  return verifyScalarRegion(*this, getCombiner().front(), bothSides, elements);
}

//===----------------------------------------------------------------------===//
// MapOp
//===----------------------------------------------------------------------===//

LogicalResult MapOp::verify() {
  SmallVector<Value> tiles = getOperands();
  llvm::append_range(tiles, getResults());
  if (tiles.empty())
    return emitOpError("needs an input, a mask or a result to give it a shape");
  return verifySameShape(*this, tiles, getTensorType(tiles.front()).getShape(),
                         "inputs, mask and results");
}

LogicalResult MapOp::verifyRegions() {
  return verifyScalarRegion(*this, getBody().front(),
                            getElementTypes(getInputs()),
                            getElementTypes(getResults()));
}
