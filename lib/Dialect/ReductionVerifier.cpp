//===- ReductionVerifier.cpp - Shapes and types of reductions and matmuls -===//

#include "CombiningKinds.h"
#include "KernelVerifier.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

LogicalResult KernelVerifier::verifyCombiner(ReduceOp reduce,
                                             ArrayRef<Type> results,
                                             ArrayRef<Type> elements) {
  Block &body = reduce.getCombiner().front();
  auto arguments = llvm::to_vector(llvm::concat<const Type>(results, elements));
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(body.getArgumentTypes(), arguments) ||
      !llvm::equal(yield.getOperandTypes(), results))
    return reduce.emitOpError("needs a combiner that takes the accumulators (")
           << results << "), then the elements (" << elements
           << "), and ends with a 'fuse.yield' of new accumulators";
  if (reduce.getAssociative() && results != elements)
    return reduce.emitOpError("is associative, so its accumulators and "
                              "elements must have the same types");

  auto verifyOp = [&](Operation *op) -> WalkResult {
    for (Value operand : op->getOperands())
      if (!reduce.getCombiner().isAncestor(operand.getParentRegion()) &&
          !matchPattern(operand, m_Constant()))
        return op->emitOpError("uses a value from outside its combiner; pass "
                               "the value as another source");
    if (reduce.getAssociative() && !isPure(op))
      return op->emitOpError("may fail, so it cannot be part of an associative "
                             "combiner; drop 'associative'");
    return op == yield ? success() : verifyScalarOp(op);
  };
  return failure(body.walk<WalkOrder::PreOrder>(verifyOp).wasInterrupted());
}

LogicalResult KernelVerifier::verify(ReduceOp reduce) {
  StaticShape shape;
  SmallVector<ArgType> sources;
  for (FuseArg source : reduce.getSources().getAsRange<FuseArg>()) {
    FailureOr<ArgType> type = args.lookupForRead(reduce, source);
    if (failed(type))
      return failure();
    broadcastInto(shape, sources.emplace_back(*type).shape);
    if (!broadcastsTo(type->shape, shape))
      return reduce.emitOpError("has sources of shapes ")
             << describeShape(shape) << " and " << describeShape(type->shape);
  }

  shapes[reduce].points = shape;
  int64_t previous = -1;
  for (int64_t dim : reduce.getDims()) {
    if (dim <= previous || dim >= static_cast<int64_t>(shape.size()))
      return reduce.emitOpError("needs 'dims' in increasing order and below "
                                "the sources' rank of ")
             << shape.size();
    shape[previous = dim] = 1;
  }
  shapes[reduce].result = shape;

  auto elements =
      llvm::map_to_vector(sources, [](const ArgType &t) { return t.element; });
  SmallVector<Type> results = elements;
  if (reduce.getInits()) {
    results.clear();
    for (FuseArg init : reduce.getInits()->getAsRange<FuseArg>()) {
      FailureOr<ArgType> type = args.lookupForRead(reduce, init);
      if (failed(type))
        return failure();
      if (!broadcastsTo(type->shape, shape))
        return reduce.emitOpError("has an initial value of shape ")
               << describeShape(type->shape) << " for a result of shape "
               << describeShape(shape);
      results.push_back(type->element);
    }
  }

  if (std::optional<vector::CombiningKind> kind = reduce.getKind()) {
    if (!fitsElementType(*kind, elements[0])) {
      InFlightDiagnostic error =
          reduce.emitOpError("Unsupported reduction kind: ")
          << vector::stringifyCombiningKind(*kind);
      error.attachNote() << "it does not apply to elements of " << elements[0];
      return error;
    }
    if (results[0] != elements[0])
      return reduce.emitOpError("has an initial value of type ")
             << results[0] << " for elements of type " << elements[0];
  } else if (failed(verifyCombiner(reduce, results, elements))) {
    return failure();
  }

  for (auto [dest, type] :
       llvm::zip_equal(reduce.getDests().getAsRange<FuseArg>(), results))
    if (failed(args.define(reduce, dest, {shape, type})))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Matmul
//===----------------------------------------------------------------------===//

FailureOr<ArgType> KernelVerifier::getOperandType(MatmulOp matmul,
                                                  Attribute operand) {
  auto quantized = dyn_cast<QuantizedAttr>(operand);
  if (!quantized)
    return args.lookup(matmul, cast<FuseArg>(operand));
  FailureOr<ArgType> data = args.lookup(matmul, quantized.getData());
  if (failed(data))
    return failure();
  FailureOr<ArgType> scales = args.lookup(matmul, quantized.getScales());
  if (failed(scales))
    return failure();

  if (!data->element.isInteger(32))
    return matmul.emitOpError("has quantised values stored as ")
           << data->element << "; pack them into 'i32' words";
  if (!isa<FloatType>(scales->element))
    return matmul.emitOpError("needs floating-point scales");
  if (quantized.getPackedDim() >= data->shape.size())
    return matmul.emitOpError("packs along dimension ")
           << quantized.getPackedDim() << " of data of rank "
           << data->shape.size();
  int64_t &packed = data->shape[quantized.getPackedDim()];
  if (ShapedType::isStatic(packed))
    packed *= 32 / quantized.getBits();

  ArrayRef<int64_t> block = quantized.getBlock();
  StaticShape expected(block.empty() ? scales->shape.size() : 0, 1);
  for (auto [size, step] : llvm::zip(data->shape, block))
    expected.push_back(ShapedType::isDynamic(size) || step <= 0
                           ? ShapedType::kDynamic
                           : llvm::divideCeilSigned(size, step));
  if ((!block.empty() && block.size() != data->shape.size()) ||
      llvm::any_of(block, [](int64_t step) { return step <= 0; }) ||
      !llvm::equal(expected, scales->shape, mayEqual))
    return matmul.emitOpError("has a block size of ")
           << describeShape(block) << " over values of shape "
           << describeShape(data->shape)
           << ", which does not fit scales of shape "
           << describeShape(scales->shape);
  return ArgType{data->shape, scales->element};
}

LogicalResult KernelVerifier::verify(MatmulOp matmul) {
  FailureOr<ArgType> lhs = getOperandType(matmul, matmul.getLhs());
  if (failed(lhs))
    return failure();
  FailureOr<ArgType> rhs = getOperandType(matmul, matmul.getRhs());
  if (failed(rhs))
    return failure();

  ArrayRef<int64_t> left = lhs->shape;
  ArrayRef<int64_t> right = rhs->shape;
  auto mismatch = [&] {
    return matmul.emitOpError("cannot multiply ")
           << describeShape(left) << " by " << describeShape(right)
           << "; it takes [..., M, K] and [..., K, N]";
  };
  if (left.size() < 2 || right.size() < 2 ||
      !mayEqual(left.back(), right.drop_back().back()))
    return mismatch();
  StaticShape shape(left.drop_back(2));
  broadcastInto(shape, right.drop_back(2));
  if (!broadcastsTo(right.drop_back(2), shape))
    return mismatch();
  shape.append({left.drop_back().back(), right.back()});
  shapes[matmul].result = shape;

  Type element = matmul.getElementType();
  SmallVector<Type> operands = {lhs->element, rhs->element};
  if (matmul.getAcc()) {
    FailureOr<ArgType> acc = args.lookup(matmul, *matmul.getAcc());
    if (failed(acc))
      return failure();
    if (!broadcastsTo(acc->shape, shape))
      return matmul.emitOpError("has an acc of shape ")
             << describeShape(acc->shape) << " for a result of shape "
             << describeShape(shape);
    operands.push_back(acc->element);
  }
  for (Type operand : operands)
    if (!isStorableType(element) || element.isIndex() || operand.isIndex() ||
        isa<FloatType>(operand) != isa<FloatType>(element))
      return matmul.emitOpError("cannot accumulate ")
             << operand << " into " << element;
  return args.define(matmul, matmul.getDest(), {shape, element});
}
