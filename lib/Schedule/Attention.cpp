//===- Attention.cpp - Two products with an online softmax between --------===//
//
// Each step weighs one tile of keys against the largest score so far, and
// scales what earlier steps summed by `exp(old maximum - new maximum)`. The
// weights come from the kernel's own ops, with the running maximum put in for
// the true one and 1 for their sum, by which the result is divided at the end.
//
//===----------------------------------------------------------------------===//

#include "ProductEmitter.h"

#include "fuse-mlir/Analysis/Softmax.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;
using Kind = vector::CombiningKind;

namespace mlir::fuse {
class AttentionEmitter {
public:
  explicit AttentionEmitter(ProductEmitter &product);
  ProductEmitter::Results emit();

private:
  /// How many steps have a key that some row sees, and how many have only keys
  /// that all rows see.
  std::pair<Value, Value> countSteps();
  /// The state is the sums, the maximum and the total of the exponentials.
  SmallVector<Value> emitStep(Value step, Pipeline::Take take, ValueRange state,
                              bool isClear);
  ProductEmitter::Results finish(ValueRange state, Value hasKeys);

  Value real(double value) {
    return builder.constant(builder.getF32FloatAttr(float(value)));
  }
  Value isMinusInfinity(Value value);

  ProductEmitter &product;
  const ProductPlan &plan;
  TileBuilder &builder;
  Type f32;
  const Plane &plane;
  const TraceAxis &keys;
  Softmax softmax;
  std::optional<KeyLimit> limit;
  TileEmitter weights;
  Value queries;
};
} // namespace mlir::fuse

static constexpr double infinity = std::numeric_limits<double>::infinity();

ProductEmitter::Results ProductEmitter::emitAttention() {
  return AttentionEmitter(*this).emit();
}

AttentionEmitter::AttentionEmitter(ProductEmitter &product)
    : product(product), plan(product.plan), builder(product.builder),
      f32(builder.getF32Type()), plane(plan.factors[Lhs]),
      keys(plane.getColumns()), softmax(*matchSoftmax(*plane.trace)),
      limit(findKeyLimit(*plane.trace, softmax)),
      weights(product.shell, *plane.trace, plane.tiling,
              {product.placement.batch, product.placement.outer, nullptr},
              builder.mark()) {}

Value AttentionEmitter::isMinusInfinity(Value value) {
  return builder.apply<arith::CmpFOp>(
      builder.getI1Type(), {value, real(-infinity)},
      NamedAttribute("predicate",
                     arith::CmpFPredicateAttr::get(builder.getContext(),
                                                   arith::CmpFPredicate::OEQ)));
}

std::pair<Value, Value> AttentionEmitter::countSteps() {
  int64_t vectors = plane.tiling[keys].vectors;
  Value seen = weights.evaluate(keys.vectors.ceilDiv(vectors));
  Value clear = weights.evaluate(keys.extent.floorDiv(plan.tile.depth));
  if (!limit)
    return {seen, clear};

  // In 64 bits, since the tile may reach past the rows that sizes bound.
  Type i64 = builder.getI64Type();
  auto widen = [&](Value value) {
    return value.getType() == i64
               ? value
               : builder.createOrFold<arith::ExtSIOp>(i64, value);
  };
  Value atFirstRow = builder.createOrFold<arith::AddIOp>(
      widen(weights.evaluate(limit->rest)),
      builder.createOrFold<arith::MulIOp>(
          widen(product.placement.outer),
          builder.constant(i64, limit->perRow * plan.tile.rows)));
  // The steps, of at most `most`, in which the excess plus `offset` is
  // negative.
  auto countBelow = [&](int64_t offset, Value most) {
    int64_t perStep = limit->perVector * vectors;
    Value room = builder.createOrFold<arith::SubIOp>(
        builder.constant(i64, perStep - 1 - offset), atFirstRow);
    Value count = builder.createOrFold<arith::MinSIOp>(
        builder.createOrFold<arith::DivUIOp>(
            builder.createOrFold<arith::MaxSIOp>(room,
                                                 builder.constant(i64, 0)),
            builder.constant(i64, perStep)),
        widen(most));
    return builder.convert(count, most.getType());
  };
  int64_t least = 0;
  int64_t greatest = 0;
  for (int64_t span :
       {limit->perRow * (plan.tile.rows - 1), limit->perVector * (vectors - 1),
        limit->perLane * (keys.width - 1)})
    (span < 0 ? least : greatest) += span;
  seen = countBelow(least, seen);
  return {seen, countBelow(greatest, clear)};
}

SmallVector<Value> AttentionEmitter::emitStep(Value step, Pipeline::Take take,
                                              ValueRange state, bool isClear) {
  Value products =
      product.multiply(*plan.kernel.scores, queries, take(0),
                       product.getZeros(plan.tile.rows, plan.tile.depth, f32));
  weights.enter(keys, step, &*builder.getInsertionPoint());
  weights.defineMatrix(softmax.product, products);
  if (isClear)
    weights.define(keys.inBounds, builder.getBoolAttr(true));
  if (isClear && limit)
    weights.define(limit->comparison, builder.getBoolAttr(limit->visibleValue));

  Type type = softmax.score->getType();
  Value scores = weights.evaluateMatrix(softmax.score, keys.inBounds,
                                        builder.getFloatAttr(type, -infinity));
  Kind kind = softmax.maximum.kind;
  Value maximum = builder.combine(
      kind, state[1], builder.reduce(kind, builder.convert(scores, f32), 1));
  // A row that has seen no key yet has weights of 0 rather than NaN.
  Value shift = builder.select(isMinusInfinity(maximum), real(0), maximum);
  Value decay = builder.apply<math::ExpOp>(
      f32, builder.apply<arith::SubFOp>(f32, {state[1], shift}));

  weights.defineMatrix(softmax.score, scores);
  weights.defineMatrix(softmax.shift, builder.convert(shift, type));
  Value exponentials =
      builder.convert(weights.evaluateMatrix(softmax.exponential), f32);
  Value total = builder.apply<arith::AddFOp>(
      f32, {builder.apply<arith::MulFOp>(f32, {state[2], decay}),
            builder.reduce(Kind::ADD, exponentials, 1)});
  TraceNode *factor = plane.trace->getFactor();
  Value weighted = weights.evaluateMatrix(
      factor, keys.inBounds, builder.getZeroAttr(factor->getType()));
  weights.leave();
  Value sums = builder.apply<arith::MulFOp>(f32, {state[0], decay});
  return {product.multiply(plan.kernel.result, weighted, take(1), sums),
          maximum, total};
}

ProductEmitter::Results AttentionEmitter::finish(ValueRange state,
                                                 Value hasKeys) {
  // If every key is masked, the program takes `-inf - -inf`.
  Value isUndefined =
      builder.select(hasKeys, isMinusInfinity(state[1]),
                     builder.constant(builder.getBoolAttr(false)));
  Value nan = real(std::numeric_limits<double>::quiet_NaN());
  Value total = builder.select(isUndefined, nan, state[2]);
  Value scale = builder.select(
      hasKeys,
      softmax.sum ? builder.apply<arith::DivFOp>(f32, {real(1), total})
                  : builder.select(isUndefined, nan, real(1)),
      real(1));
  return {builder.apply<arith::MulFOp>(f32, {state[0], scale}), state[1],
          total};
}

ProductEmitter::Results AttentionEmitter::emit() {
  if (softmax.sum)
    weights.define(softmax.sum,
                   builder.getFloatAttr(softmax.sum->getType(), 1));
  Value zero = product.shell.getIndex(0);
  FactorStream keyTiles = product.open(Keys, zero, nullptr, plan.stages);
  FactorStream valueTiles =
      product.open(Rhs, nullptr, product.placement.inner, plan.stages);
  FactorStream queryTile =
      product.open(Queries, product.placement.outer, nullptr, /*stages=*/0);
  auto [seen, clear] = countSteps();
  Pipeline pipeline(product.shell, builder, {&keyTiles, &valueTiles},
                    plan.stages, seen);
  queries = queryTile.take(zero, nullptr, queryTile.fetch(zero));

  TileShape column = {plan.tile.rows, 1};
  Value start = builder.convert(
      builder.constant(softmax.maximum.init->getConstant()), f32);
  // The neutral value of `maxnumf` is NaN, which would spread through `decay`.
  if (softmax.maximum.kind == Kind::MAXNUMF)
    start = builder.combine(Kind::MAXNUMF, start, real(-infinity));
  SmallVector<Value> state = {
      product.getZeros(plan.tile.rows, plan.tile.columns, f32),
      builder.broadcast(start, column), builder.broadcast(real(0), column)};
  // Most steps need no mask, and so get a loop of their own.
  for (bool isClear : {true, false}) {
    if (isClear ? matchPattern(clear, m_Zero())
                : !limit && weights.isExact(keys))
      continue;
    state = pipeline.runUntil(
        isClear ? clear : seen, state,
        [&](Value step, Pipeline::Take take, ValueRange carried) {
          return emitStep(step, take, carried, isClear);
        });
  }
  pipeline.finish();
  return finish(state, builder.createOrFold<arith::CmpIOp>(
                           arith::CmpIPredicate::sgt,
                           weights.evaluate(keys.extent), zero));
}
