//===- TileBuilder.cpp - Tile ops with implicit broadcasts ----------------===//

#include "TileBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isScalar(Value value) { return !isa<TensorType>(value.getType()); }

TileShape TileBuilder::getShape(ArrayRef<Value> values) const {
  TileShape shape(rank, 1);
  for (Value value : values)
    if (value && !isScalar(value))
      for (auto [size, other] :
           llvm::zip_equal(shape, cast<TensorType>(value.getType()).getShape()))
        size = std::max(size, other);
  return shape;
}

Value TileBuilder::broadcast(Value value, ArrayRef<int64_t> shape) {
  auto type = RankedTensorType::get(shape, getElementTypeOrSelf(value));
  if (value.getType() == type)
    return value;
  if (isScalar(value))
    return SplatOp::create(*this, type, value);
  return BroadcastOp::create(*this, type, value);
}

Value TileBuilder::convert(Value value, Type element) {
  Type from = getElementTypeOrSelf(value);
  if (from == element)
    return value;
  if (!isa<FloatType>(element))
    return apply<arith::TruncIOp>(element, value);
  return from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth()
             ? apply<arith::ExtFOp>(element, value)
             : apply<arith::TruncFOp>(element, value);
}

Value TileBuilder::reshape(Value tile, ArrayRef<int64_t> shape) {
  if (cast<TensorType>(tile.getType()).getShape() == shape)
    return tile;
  return ReshapeOp::create(
      *this, RankedTensorType::get(shape, getElementTypeOrSelf(tile)), tile);
}

Value TileBuilder::repeat(Value tile, unsigned dim, int64_t count) {
  TileShape shape = getShape(tile);
  TileShape split = shape;
  split.insert(split.begin() + dim + 1, 1);
  tile = reshape(tile, split);
  split[dim + 1] = count;
  shape[dim] *= count;
  return reshape(broadcast(tile, split), shape);
}

Value TileBuilder::transpose(Value tile, ArrayRef<int64_t> permutation) {
  auto type = cast<RankedTensorType>(tile.getType());
  return TransposeOp::create(
      *this, type.clone(applyPermutation(type.getShape(), permutation)), tile,
      permutation);
}

Value TileBuilder::shuffle(Value tile, unsigned dim, int64_t high, int64_t low,
                           int64_t unit) {
  ArrayRef<int64_t> shape = cast<TensorType>(tile.getType()).getShape();
  int64_t after = unit * llvm::product_of(shape.drop_front(dim + 1));
  int64_t before = llvm::product_of(shape) / (high * low * after);
  return reshape(
      transpose(reshape(tile, {before, high, low, after}), {0, 2, 1, 3}),
      shape);
}

Value TileBuilder::constant(TypedAttr value) {
  return arith::ConstantOp::create(*this, value);
}

Value TileBuilder::iota(Type type, unsigned dim, int64_t size) {
  TileShape shape(rank, 1);
  shape[dim] = size;
  return IotaOp::create(*this, RankedTensorType::get(shape, type), dim);
}

Value TileBuilder::allocateRing(int64_t stages, ArrayRef<int64_t> matrix,
                                Type element) {
  constexpr int64_t widestSwizzle = 128;
  int64_t swizzle =
      std::gcd(matrix[1] * getStorageBytes(element), widestSwizzle);
  return SharedAllocOp::create(
      *this, {stages, matrix[0], matrix[1]}, element, "tiles of a product",
      swizzle > bufferAlignment && matrix[0] % swizzledRows == 0 ? swizzle : 0);
}

SmallVector<Value>
TileBuilder::loop(Value begin, Value end, Value stride, ValueRange state,
                  function_ref<SmallVector<Value>(Value, ValueRange)> body) {
  auto op = scf::ForOp::create(
      *this, begin, end, stride, state,
      [](OpBuilder &inner, Location loc, Value, ValueRange carried) {
        scf::YieldOp::create(inner, loc, carried);
      });
  InsertionGuard resume(*this);
  Operation *yield = op.getBody()->getTerminator();
  setInsertionPoint(yield);
  yield->setOperands(body(op.getInductionVar(), op.getRegionIterArgs()));
  return op.getResults();
}

SmallVector<Value> TileBuilder::loopOnce(
    Value begin, Value end, ValueRange state,
    function_ref<SmallVector<Value>(Value, ValueRange)> body) {
  auto keep = [&](OpBuilder &inner, Location loc) {
    scf::YieldOp::create(inner, loc, state);
  };
  auto op = scf::IfOp::create(
      *this,
      arith::CmpIOp::create(*this, arith::CmpIPredicate::slt, begin, end), keep,
      keep);
  InsertionGuard resume(*this);
  setInsertionPoint(op.thenYield());
  op.thenYield()->setOperands(body(begin, state));
  return op.getResults();
}

Operation *TileBuilder::apply(OperationName name,
                              ArrayRef<NamedAttribute> attributes,
                              TypeRange types, ArrayRef<Value> operands) {
  OperationState state(getLoc(), name, operands, types, attributes);
  if (!llvm::all_of(operands, isScalar)) {
    TileShape shape = getShape(operands);
    for (Value &operand : state.operands)
      operand = broadcast(operand, shape);
    for (Type &type : state.types)
      type = RankedTensorType::get(shape, type);
  }
  return OpBuilder::create(state);
}

Value TileBuilder::select(Value condition, Value ifTrue, Value ifFalse) {
  if (!condition || matchPattern(condition, m_One()))
    return ifTrue;
  if (matchPattern(condition, m_Zero()))
    return ifFalse;
  if (ifTrue.getType().isInteger(1) && matchPattern(ifTrue, m_One()) &&
      matchPattern(ifFalse, m_Zero()))
    return condition;
  return apply<arith::SelectOp>(getElementTypeOrSelf(ifTrue),
                                {condition, ifTrue, ifFalse});
}

Value TileBuilder::isEqual(Value a, Value b) {
  if (!isa<FloatType>(getElementTypeOrSelf(a)))
    return apply<arith::CmpIOp>(
        getI1Type(), {a, b},
        NamedAttribute("predicate",
                       arith::CmpIPredicateAttr::get(
                           getContext(), arith::CmpIPredicate::eq)));
  auto predicate =
      arith::CmpFPredicateAttr::get(getContext(), arith::CmpFPredicate::OEQ);
  return apply<arith::CmpFOp>(getI1Type(), {a, b},
                              NamedAttribute("predicate", predicate));
}

Value TileBuilder::combine(vector::CombiningKind kind, Value a, Value b) {
  TileShape shape = getShape({a, b});
  a = broadcast(a, shape);
  b = broadcast(b, shape);
  return vector::makeArithReduction(*this, getLoc(), kind, a, b);
}

Value TileBuilder::reduce(vector::CombiningKind kind, Value source,
                          unsigned dim) {
  TileShape shape = getShape(source);
  if (std::exchange(shape[dim], 1) == 1)
    return source;
  return reshape(
      MultiReduceOp::create(*this, source, Value(), dim, kind).getResult(0),
      shape);
}

Value TileBuilder::fold(vector::CombiningKind kind, Value source, unsigned dim,
                        int64_t length) {
  TileShape shape = getShape(source);
  if (shape[dim] == length)
    return source;
  shape[dim] /= length;
  shape.insert(shape.begin() + dim + 1, length);
  return MultiReduceOp::create(*this, reshape(source, shape), Value(), dim,
                               kind)
      .getResult(0);
}

SmallVector<Value> TileBuilder::fold(
    ArrayRef<Value> sources, ArrayRef<Value> accumulators, unsigned dim,
    int64_t length,
    function_ref<SmallVector<Value>(ValueRange, ValueRange)> buildCombiner) {
  TileShape kept = getShape(sources), split = kept;
  kept[dim] = length;
  split[dim] /= length;
  split.insert(split.begin() + dim + 1, length);
  auto tiles = llvm::map_to_vector(
      sources, [&](Value source) { return reshape(source, split); });
  auto starts = llvm::map_to_vector(
      accumulators, [&](Value start) { return broadcast(start, kept); });
  auto reduction = MultiReduceOp::create(*this, tiles, starts, dim);
  {
    InsertionGuard guard(*this);
    Region &combiner = reduction.getCombiner();
    combiner.getBlocks().clear();
    Block *body = createBlock(&combiner);
    for (Value source : llvm::concat<const Value>(sources, sources))
      body->addArgument(getElementTypeOrSelf(source), getLoc());
    ValueRange arguments = body->getArguments();
    YieldOp::create(*this, buildCombiner(arguments.take_front(sources.size()),
                                         arguments.take_back(sources.size())));
  }
  return reduction.getResults();
}
