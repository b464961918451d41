//===- Attention.cpp - Two products with an online softmax between --------===//
//
// Each step weighs one tile of keys against the largest score so far, and
// scales what earlier steps summed by `exp(old maximum - new maximum)`. The
// weights come from the kernel's own ops, with the running maximum put in for
// the true one and 1 for their sum, by which the result is divided at the end.
// If the keys are split, a second launch merges the chunks' states likewise.
//
//===----------------------------------------------------------------------===//

#include "KeyLoop.h"

#include "fuse-mlir/Analysis/Softmax.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

using namespace mlir;
using namespace mlir::fuse;
using Kind = vector::CombiningKind;

static constexpr double infinity = std::numeric_limits<double>::infinity();

namespace {
/// Places in a row's state: the weighted sums, the largest score, the total of
/// the exponentials and, if keys may be dropped, the number that were not.
enum StatePart : uint8_t { Sums, Maximum, Total, Kept };

class AttentionEmitter {
public:
  explicit AttentionEmitter(ProductEmitter &product);
  void emit();

private:
  TileEmitter openWeights() {
    return {product.shell,
            *plane.trace,
            plane.tiling,
            {tile.batch, tile.outer, nullptr},
            builder.mark()};
  }
  /// How many steps have a key that some row sees, and how many have only keys
  /// that all rows see.
  std::pair<Value, Value> countSteps();
  SmallVector<Value> emitStep(TileEmitter &weights, KeyLoop::Weigh weigh,
                              ValueRange state);
  Value countKept(TileEmitter &weights);
  SmallVector<Value> emitLoops();
  ProductEmitter::Results finish(ValueRange state);
  /// The scratch buffer, and the place in it `offset` past the state of `job`.
  std::pair<Value, Value> findState(Value job, int64_t offset);
  void saveState(ValueRange state);
  SmallVector<Value> mergeStates();

  /// What scores are measured against. A row that has seen no key yet has
  /// weights of 0 rather than NaN.
  Value getShift(Value maximum) {
    return builder.select(isEqual(maximum, -infinity), real(0), maximum);
  }
  Value getDecay(Value maximum, Value shift);

  Value real(double value) {
    return builder.constant(builder.getFloatAttr(wide, value));
  }
  Value isEqual(Value value, double number) {
    return builder.isEqual(value, real(number));
  }
  /// `scores` as a tile times a positive number, which may be 1.
  std::pair<Value, double> splitScale(Value scores);

  ProductEmitter &product;
  const ProductPlan &plan;
  TileBuilder &builder;
  /// Of the sums and the statistics.
  Type wide;
  const Plane &plane;
  const TraceAxis &keys;
  Softmax softmax;
  std::optional<KeyLimit> limit;
  Placement tile;
};
} // namespace

void fuse::emitAttention(ProductEmitter &product) {
  AttentionEmitter(product).emit();
}

AttentionEmitter::AttentionEmitter(ProductEmitter &product)
    : product(product), plan(product.plan), builder(product.builder),
      wide(plan.kernel.result.accumulator), plane(plan.factors[Lhs]),
      keys(plane.getColumns()), softmax(*matchSoftmax(*plane.trace)),
      limit(findKeyLimit(*plane.trace, softmax)),
      tile(product.place(product.shell.getBlockId())) {}

std::pair<Value, Value> AttentionEmitter::countSteps() {
  TileEmitter weights = openWeights();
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
          widen(tile.outer),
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

Value AttentionEmitter::getDecay(Value maximum, Value shift) {
  Value decay = builder.apply<math::ExpOp>(
      wide, builder.apply<arith::SubFOp>(wide, {maximum, shift}));
  if (softmax.sum || softmax.drops.empty())
    return decay;
  // A dropped key may score +inf, and then no sum spreads its `inf - inf`.
  return builder.select(builder.isEqual(maximum, shift), real(1), decay);
}

/// The constant that `tile` repeats, or null.
static FloatAttr getSplatValue(Value tile) {
  FloatAttr value;
  if (auto splat = tile.getDefiningOp<SplatOp>())
    matchPattern(splat.getValue(), m_Constant(&value));
  return value;
}

std::pair<Value, double> AttentionEmitter::splitScale(Value scores) {
  if (auto masked = scores.getDefiningOp<arith::SelectOp>()) {
    FloatAttr fill = getSplatValue(masked.getFalseValue());
    if (!fill || !fill.getValue().isNegInfinity())
      return {scores, 1};
    auto [unscaled, scale] = splitScale(masked.getTrueValue());
    return {scale == 1 ? scores
                       : builder.select(masked.getCondition(), unscaled,
                                        masked.getFalseValue()),
            scale};
  }
  auto scaled = scores.getDefiningOp<arith::MulFOp>();
  FloatAttr scale = scaled ? getSplatValue(scaled.getRhs()) : nullptr;
  if (scale && scale.getType() == wide && scale.getValue().isNormal() &&
      !scale.getValue().isNegative())
    return {scaled.getLhs(), scale.getValueAsDouble()};
  return {scores, 1};
}

SmallVector<Value> AttentionEmitter::emitStep(TileEmitter &weights,
                                              KeyLoop::Weigh weigh,
                                              ValueRange state) {
  Type type = softmax.score->getType();
  Value scores = weights.evaluateMatrix(softmax.score, keys.inBounds,
                                        builder.getFloatAttr(type, -infinity));
  // With contraction, the scale and the shift are one FMA before an `ex2`.
  auto [unscaled, scale] =
      plan.isFastMath ? splitScale(scores) : std::pair(scores, 1.0);
  auto times = [&](Value value, double factor) {
    return factor == 1
               ? value
               : builder.apply<arith::MulFOp>(wide, {value, real(factor)});
  };
  Kind kind = softmax.maximum.kind;
  Value maximum = builder.combine(
      kind, state[Maximum],
      times(builder.reduce(kind, builder.convert(unscaled, wide), 1), scale));
  Value shift = getShift(maximum);
  Value decay = getDecay(state[Maximum], shift);

  weights.defineMatrix(softmax.score, scores);
  weights.defineMatrix(softmax.shift, builder.convert(shift, type));
  if (unscaled != scores) {
    Value power = builder.apply<math::FmaOp>(
        wide, {unscaled, real(scale * std::numbers::log2e),
               times(shift, -std::numbers::log2e)});
    weights.defineMatrix(softmax.exponential,
                         builder.apply<math::Exp2Op>(wide, power));
  }
  Value exponentials =
      builder.convert(weights.evaluateMatrix(softmax.exponential), wide);
  Value total = builder.apply<arith::AddFOp>(
      wide, {builder.apply<arith::MulFOp>(wide, {state[Total], decay}),
             builder.reduce(Kind::ADD, exponentials, 1)});
  TraceNode *factor = plane.trace->getFactor();
  Value weighted = weights.evaluateMatrix(
      factor, keys.inBounds, builder.getZeroAttr(factor->getType()));
  Value sums = builder.apply<arith::MulFOp>(wide, {state[Sums], decay});
  if (softmax.drops.empty())
    return {weigh(weighted, sums), maximum, total};
  Value kept = builder.combine(Kind::ADD, countKept(weights), state[Kept]);
  return {weigh(weighted, sums), maximum, total, kept};
}

Value AttentionEmitter::countKept(TileEmitter &weights) {
  Value kept = real(1);
  for (auto [condition, dropsIfTrue] : softmax.drops) {
    Value holds = weights.evaluateMatrix(condition, keys.inBounds,
                                         builder.getBoolAttr(dropsIfTrue));
    kept = dropsIfTrue ? builder.select(holds, real(0), kept)
                       : builder.select(holds, kept, real(0));
  }
  return builder.reduce(Kind::ADD, kept, 1);
}

ProductEmitter::Results AttentionEmitter::finish(ValueRange state) {
  Value hasKeys = builder.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::sgt, openWeights().evaluate(keys.extent),
      product.shell.getIndex(0));
  // If every key is masked, the program takes `-inf - -inf`.
  Value isUndefined =
      builder.select(hasKeys, isEqual(state[Maximum], -infinity),
                     builder.constant(builder.getBoolAttr(false)));
  Value nan = real(std::numeric_limits<double>::quiet_NaN());
  Value total = builder.select(isUndefined, nan, state[Total]);
  Value scale = softmax.sum
                    ? builder.apply<arith::DivFOp>(wide, {real(1), total})
                    : builder.select(isUndefined, nan, real(1));
  // Where no key has any weight the sums are zero, and may have to stay so.
  if (softmax.guard)
    scale = builder.select(isEqual(state[Total], 0), real(1), scale);
  scale = builder.select(hasKeys, scale, real(1));
  Value result = builder.apply<arith::MulFOp>(wide, {state[Sums], scale});
  if (!softmax.drops.empty()) {
    // With no key kept the weights are all zero, whatever the statistics are.
    Value ofZeros = builder.select(builder.isEqual(state[Total], state[Total]),
                                   state[Sums], real(0));
    result = builder.select(isEqual(state[Kept], 0), ofZeros, result);
  }
  return {result, state[Maximum], total};
}

SmallVector<Value> AttentionEmitter::emitLoops() {
  auto [seen, clear] = countSteps();
  bool hasClearSteps = !matchPattern(clear, m_Zero());
  seen = product.countOwnSteps(tile, seen);
  clear = product.countOwnSteps(tile, clear);
  std::unique_ptr<KeyLoop> loop = KeyLoop::create(product, tile, seen);
  TileEmitter weights = openWeights();
  if (softmax.sum)
    weights.define(softmax.sum,
                   builder.getFloatAttr(softmax.sum->getType(), 1));
  if (softmax.guard)
    weights.define(softmax.guard, builder.getBoolAttr(softmax.whenAny));

  TileShape column = {plan.tile.rows, 1};
  Value start = builder.convert(
      builder.constant(softmax.maximum.init->getConstant()), wide);
  // The neutral value of `maxnumf` is NaN, which would spread through `decay`.
  if (softmax.maximum.kind == Kind::MAXNUMF)
    start = builder.combine(Kind::MAXNUMF, start, real(-infinity));
  SmallVector<Value> state = {
      product.getZeros(plan.tile.rows, plan.tile.columns, wide),
      builder.broadcast(start, column), builder.broadcast(real(0), column)};
  if (!softmax.drops.empty())
    state.push_back(builder.broadcast(real(0), column));
  // Most steps need no mask, and so get a loop of their own.
  for (bool isClear : {true, false}) {
    if (isClear ? !hasClearSteps : !limit && weights.isExact(keys))
      continue;
    auto body = [&](Value step, Value products, KeyLoop::Weigh weigh,
                    ValueRange carried) {
      step = product.locateStep(tile, step);
      weights.enter(keys, step, &*builder.getInsertionPoint());
      weights.defineMatrix(softmax.product, products);
      if (isClear)
        weights.define(keys.inBounds, builder.getBoolAttr(true));
      if (isClear && limit)
        weights.define(limit->comparison,
                       builder.getBoolAttr(limit->visibleValue));
      SmallVector<Value> next = emitStep(weights, weigh, carried);
      weights.leave();
      return next;
    };
    state = loop->runUntil(isClear ? clear : seen, state, body);
  }
  loop->finish();
  return state;
}

std::pair<Value, Value> AttentionEmitter::findState(Value job, int64_t offset) {
  auto getIndex = [&](int64_t value) {
    return arith::ConstantIndexOp::create(builder, value);
  };
  Value start = builder.createOrFold<arith::MulIOp>(
      builder.toIndex(job), getIndex(plan.getStateSize()));
  return {product.shell.getBuffer(plane.trace->getModel().getBuffers().size()),
          builder.createOrFold<arith::AddIOp>(start, getIndex(offset))};
}

void AttentionEmitter::saveState(ValueRange state) {
  // What padding holds is undefined, and so is not for memory.
  const Plane &result = plan.epilogue;
  TileEmitter edges(product.shell, *result.trace, result.tiling, tile,
                    builder.mark());
  Value isRow = edges.evaluate(result.getRows().inBounds);
  if (isa<TensorType>(isRow.getType()))
    isRow = builder.reshape(isRow, {plan.tile.rows, 1});
  Value sums = builder.select(
      edges.evaluateMatrix(result.getColumns().inBounds), state[Sums], real(0));

  int64_t offset = 0;
  SmallVector<Value> parts(state);
  parts[Sums] = sums;
  for (Value part : parts) {
    part = builder.select(isRow, part, real(0));
    int64_t size = cast<TensorType>(part.getType()).getNumElements();
    auto [scratch, place] = findState(product.shell.getBlockId(), offset);
    StoreOp::create(builder, builder.reshape(part, size), scratch, place,
                    /*alignment=*/0, /*in_bounds=*/true);
    offset += size;
  }
}

/// Not a loop, so that the loads of all chunks can be in flight together.
SmallVector<Value> AttentionEmitter::mergeStates() {
  KernelShell &shell = product.shell;
  int64_t rows = plan.tile.rows;
  Value first = builder.createOrFold<arith::MulIOp>(
      shell.getBlockId(), shell.getIndex(plan.chunks));
  auto load = [&](int64_t chunk, int64_t offset, int64_t columns) {
    auto [scratch, place] = findState(
        builder.createOrFold<arith::AddIOp>(first, shell.getIndex(chunk)),
        offset);
    Value flat = LoadOp::create(
        builder, RankedTensorType::get(rows * columns, wide), scratch, place,
        /*fill=*/nullptr, /*alignment=*/0, /*in_bounds=*/true);
    return builder.reshape(flat, {rows, columns});
  };
  auto fold = [&](Kind kind, Value before, Value next) {
    return before ? builder.combine(kind, before, next) : next;
  };

  int64_t area = rows * plan.tile.columns;
  SmallVector<Value> maxima;
  Value sums, maximum, total, kept;
  for (int64_t chunk : llvm::seq(plan.chunks))
    maximum = fold(softmax.maximum.kind, maximum,
                   maxima.emplace_back(load(chunk, area, 1)));
  Value shift = getShift(maximum);
  for (int64_t chunk : llvm::seq(plan.chunks)) {
    Value decay = getDecay(maxima[chunk], shift);
    auto add = [&](Value sum, Value part) {
      return fold(Kind::ADD, sum, builder.combine(Kind::MUL, part, decay));
    };
    sums = add(sums, load(chunk, 0, plan.tile.columns));
    total = add(total, load(chunk, area + rows, 1));
    if (!softmax.drops.empty())
      kept = fold(Kind::ADD, kept, load(chunk, area + 2 * rows, 1));
  }
  SmallVector<Value> state = {sums, maximum, total};
  if (kept)
    state.push_back(kept);
  return state;
}

void AttentionEmitter::emit() {
  SmallVector<Value> state =
      plan.phase == Phase::Combine ? mergeStates() : emitLoops();
  if (plan.phase == Phase::Partial)
    return saveState(state);
  product.prepareEpilogue();
  product.emitEpilogue(tile, finish(state));
}
