//===- TileCombiners.cpp - Reductions that keep their order ---------------===//
//
// A combiner may join only neighbours. So those who share an axis cannot take
// turns: each chunk takes one *stretch* of it, and their totals meet at the
// end. So may each thread that shares a column; other threads meet at every
// step. With three stretches, and two vectors of each in a tile:
//
//     vector  0 1 2 3|4 5 6 7|8 9 a b
//     step    0 0 1 1|0 0 1 1|0 0 1 1
//     place   0 3 0 3|1 4 1 4|2 5 2 5
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::fuse;

int64_t TileEmitter::countStretches(const TraceAxis &axis) const {
  return trace.reducesInOrder() ? tiling[axis].totals.value_or(1) : 1;
}

std::pair<Value, Value> TileEmitter::findStretch(const TraceAxis &axis,
                                                 Value vectors) {
  auto times = [&](Value count, int64_t factor) {
    return builder.createOrFold<arith::MulIOp>(
        count, builder.constant(indexType, factor));
  };
  int64_t tile = tiling[axis].vectors;
  Value first = builder.constant(indexType, 0);
  Value tiles = builder.createOrFold<arith::CeilDivSIOp>(
      vectors, builder.constant(indexType, tile));
  if (trace.getWalk().phase == Phase::Partial) {
    Value share =
        builder.createOrFold<arith::CeilDivUIOp>(tiles, shell.getChunkCount());
    first = arith::MulIOp::create(builder, placement.chunk, share);
    tiles = arith::MinSIOp::create(
        builder, share, arith::SubIOp::create(builder, tiles, first));
  }
  return {times(first, tile), times(tiles, tile / countStretches(axis))};
}

Value TileEmitter::emitStretchOffsets(const TraceAxis &axis, Value span) {
  int64_t stretches = countStretches(axis);
  assert(axis.width == 1 && !tiling[axis].isPeeled &&
         "stretches side by side are of single rows, each with its mask");
  int64_t step = tiling[axis].vectors / stretches;
  auto spread = [&](Value value) {
    return SplatOp::create(
        builder, RankedTensorType::get({step, stretches}, indexType), value);
  };
  auto count = [&](unsigned dim) {
    return IotaOp::create(
        builder, RankedTensorType::get({step, stretches}, indexType), dim);
  };
  constexpr auto noWrap = arith::IntegerOverflowFlags::nsw;
  Value starts = arith::MulIOp::create(
      builder, count(1),
      spread(span ? span : builder.constant(indexType, step)), noWrap);
  TileShape shape = builder.getShape({});
  shape[getDim(axis, false)] = tiling[axis].vectors;
  return builder.reshape(
      arith::AddIOp::create(builder, starts, count(0), noWrap), shape);
}

namespace {
/// Which of two neighbours may be padding. Along an axis it only comes last.
enum class Padding { Neither, Right, Either };
} // namespace

/// The combiner of `node`, on values that end with a flag unless none of them
/// can be padding.
static SmallVector<Value> join(TileBuilder &builder, const TraceNode &node,
                               Padding padding, ValueRange left,
                               ValueRange right) {
  Region &combiner = *node.as<traced::Reduce>()->combiner;
  Block &body = combiner.front();
  size_t count = node.types.size() - 1;
  IRMapping mapping;
  mapping.map(body.getArguments().take_front(count), left);
  mapping.map(body.getArguments().take_back(count), right);
  visitUsedValuesDefinedAbove(combiner, combiner, [&](OpOperand *use) {
    builder.clone(*use->get().getDefiningOp(), mapping);
  });
  for (Operation &op : body.without_terminator())
    builder.clone(op, mapping);

  SmallVector<Value> results;
  for (auto [yielded, first, second] :
       llvm::zip(body.getTerminator()->getOperands(), left, right)) {
    Value result = mapping.lookup(yielded);
    if (padding == Padding::Either)
      result = builder.select(left.back(), result, second);
    if (padding != Padding::Neither)
      result = builder.select(right.back(), result, first);
    results.push_back(result);
  }
  if (padding == Padding::Right)
    results.push_back(left.back());
  if (padding == Padding::Either)
    results.push_back(arith::OrIOp::create(builder, left.back(), right.back()));
  return results;
}

static SmallVector<Value> fold(TileBuilder &builder, const TraceNode &node,
                               Padding padding, ArrayRef<Value> tiles,
                               ArrayRef<Value> starts, unsigned dim,
                               int64_t length) {
  if (starts.empty() && builder.getShape(tiles)[dim] == length)
    return llvm::to_vector(tiles);
  return builder.fold(tiles, starts, dim, length,
                      [&](ValueRange left, ValueRange right) {
                        return join(builder, node, padding, left, right);
                      });
}

SmallVector<Value> TileEmitter::startInOrder(const TraceNode &node) {
  const TraceAxis &axis = *node.getReducedAxis();
  if (!isLooped(axis))
    return {};
  TileShape shape = getShape(node);
  shape[getDim(axis, false)] = countStretches(axis);
  return llvm::map_to_vector(node.types, [&](Type type) {
    return builder.broadcast(builder.constant(builder.getZeroAttr(type)),
                             shape);
  });
}

SmallVector<Value> TileEmitter::stepInOrder(const TraceNode &node,
                                            ArrayRef<Value> state) {
  const TraceAxis &axis = *node.getReducedAxis();
  SmallVector<Value> tiles =
      get(ArrayRef(node.operands).take_front(node.types.size()));
  Value allReal =
      matchPattern(tiles.back(), m_One()) ? tiles.pop_back_val() : Value();

  // As one line, so that a thread may take more than a vector in a row.
  unsigned dim = getDim(axis, false);
  TileShape line = getShape(node);
  line[dim] = tiling[axis].vectors * axis.width;
  for (Value &tile : tiles)
    tile = builder.reshape(
        builder.broadcast(tile, extend(getShape(node), axis)), line);

  int64_t stretches = countStretches(axis);
  tiles = fold(builder, node, allReal ? Padding::Neither : Padding::Right,
               tiles, {}, dim, stretches);
  if (allReal)
    tiles.push_back(builder.broadcast(allReal, builder.getShape(tiles)));
  return fold(builder, node, Padding::Either, tiles, state, dim, stretches);
}

SmallVector<Value> TileEmitter::finishInOrder(const TraceNode &node,
                                              ArrayRef<Value> state) {
  unsigned dim = getDim(*node.getReducedAxis(), false);
  return fold(builder, node, Padding::Either,
              fold(builder, node, Padding::Right, state, {}, dim, 1),
              get(ArrayRef(node.operands).take_back(node.types.size())), dim,
              1);
}
