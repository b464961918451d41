//===- FactorStream.cpp - Tiles of factors, fetched ahead of use ----------===//

#include "FactorStream.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// FactorStream
//===----------------------------------------------------------------------===//

static const TraceAxis &getLoopedAxis(const Plane &plane) {
  return plane.tiling[plane.getRows()].isLooped ? plane.getRows()
                                                : plane.getColumns();
}

FactorStream::FactorStream(KernelShell &shell, TileBuilder &builder,
                           const Plane &plane, const TraceAxis &depth,
                           Placement placement, int64_t stages)
    : shell(shell), builder(builder), plane(plane), depth(depth),
      looped(getLoopedAxis(plane)),
      emitter(shell, *plane.trace, plane.tiling, placement, builder.mark()),
      shape(plane.getTileShape()),
      copied(stages > 0 ? plane.getCopiedLoad() : nullptr) {
  if (!copied) {
    for (TraceNode *node : plane.trace->getLiveNodes())
      if (node->isLoad() && node->variables.hasAny(looped))
        loads.push_back(node);
    return;
  }
  ring = builder.allocateRing(stages, shape, copied->getType());
}

Value FactorStream::countSteps() {
  return emitter.evaluate(looped.vectors.ceilDiv(plane.tiling[looped].vectors));
}

void FactorStream::enter(Value step) {
  constexpr auto noWrap = arith::IntegerOverflowFlags::nsw;
  if (turn)
    step = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(step, turn->second, noWrap),
        turn->first, noWrap);
  emitter.enter(looped, step, &*builder.getInsertionPoint());
}

SmallVector<Value> FactorStream::getWindow(Value stage) {
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  return {builder.toIndex(stage), zero, zero};
}

void FactorStream::copy(Value step, Value exists, Value stage) {
  const auto &access = *copied->as<traced::Access>();
  int64_t width = plane.trace->getInnerAxis().width;
  TileShape starts = emitter.getFullShape();
  if (width > 1)
    starts.back() = 1;
  auto getRuns = [&](TraceNode *node) {
    return builder.reshape(builder.broadcast(emitter.evaluate(node), starts),
                           ArrayRef(starts).take_front(2));
  };
  enter(step);
  Value offsets = getRuns(copied->operands[0]);
  Value mask =
      builder.select(exists,
                     matchPattern(emitter.evaluate(copied->mask), m_One())
                         ? builder.constant(builder.getBoolAttr(true))
                         : getRuns(copied->mask),
                     builder.constant(builder.getBoolAttr(false)));
  emitter.leave();
  AsyncGatherOp::create(
      builder, shell.getBuffer(access.buffer), offsets,
      matchPattern(mask, m_One())
          ? nullptr
          : builder.broadcast(mask, builder.getShape(offsets)),
      ring, getWindow(stage), width,
      access.alignment * getStorageBytes(access.element));
}

SmallVector<Value> FactorStream::fetch(Value step, Value exists) {
  enter(step);
  if (exists && emitter.isExact(looped))
    emitter.define(looped.inBounds, exists);
  auto values = llvm::map_to_vector(
      loads, [&](TraceNode *load) { return emitter.evaluate(load); });
  emitter.leave();
  return values;
}

Value FactorStream::take(Value step, Value stage, ValueRange fetched) {
  TraceNode *factor = plane.trace->getFactor();
  Value tile;
  if (copied) {
    tile =
        LoadOp::create(builder, RankedTensorType::get(shape, factor->getType()),
                       ring, getWindow(stage), /*fill=*/nullptr,
                       /*alignment=*/0, /*in_bounds=*/true);
  } else {
    enter(step);
    for (auto [load, value] : llvm::zip_equal(loads, fetched))
      emitter.define(load, value);
    tile = emitter.evaluateMatrix(factor, depth.inBounds,
                                  builder.getZeroAttr(factor->getType()));
    emitter.leave();
  }
  // Any order of the depth will do if both factors have it. In this one, what a
  // thread holds of a tensor core's operand is a whole vector.
  if (int64_t run = plane.depthRun) {
    constexpr int64_t threadsAlongDepth = 4;
    int64_t packed = 4 / getStorageBytes(factor->getType());
    tile =
        builder.reshape(tile, {shape[0], shape[1] / (threadsAlongDepth * run),
                               threadsAlongDepth, run / packed, packed});
    tile = builder.reshape(builder.transpose(tile, {0, 1, 3, 2, 4}), shape);
  }
  return plane.isTransposed ? builder.transpose(tile, {1, 0}) : tile;
}

//===----------------------------------------------------------------------===//
// Pipeline
//===----------------------------------------------------------------------===//

Pipeline::Pipeline(KernelShell &shell, TileBuilder &builder,
                   ArrayRef<FactorStream *> streams, int64_t stages,
                   Value steps)
    : shell(shell), builder(builder), streams(streams), stages(stages),
      steps(steps), next(shell.getIndex(0)),
      hasCopies(llvm::any_of(streams, std::mem_fn(&FactorStream::isCopied))) {
  for (int64_t step = 0; hasCopies && step < stages - 1; ++step)
    copy(shell.getIndex(step), shell.getIndex(step));
  fetched = fetch(next, exists(next));
}

Value Pipeline::exists(Value step) {
  return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, step,
                                             steps);
}

void Pipeline::copy(Value step, Value stage) {
  for (FactorStream *stream : streams)
    if (stream->isCopied())
      stream->copy(step, exists(step), stage);
  AsyncCommitOp::create(builder);
}

SmallVector<Value> Pipeline::fetch(Value step, Value exists) {
  SmallVector<Value> values;
  for (FactorStream *stream : streams)
    values.append(stream->fetch(step, exists));
  return values;
}

SmallVector<Value> Pipeline::runUntil(Value end, ValueRange state, Body body) {
  SmallVector<Value> starts(state);
  starts.append(fetched);
  SmallVector<Value> results =
      builder.loop(std::exchange(next, end), end, shell.getIndex(1), starts,
                   [&](Value step, ValueRange carried) {
                     return runStep(step, carried, body);
                   });
  fetched.assign(results.begin() + state.size(), results.end());
  results.truncate(state.size());
  return results;
}

/// `carried` is the body's state, and then what was fetched for this step.
SmallVector<Value> Pipeline::runStep(Value step, ValueRange carried,
                                     Body body) {
  size_t count = carried.size() - fetched.size();
  auto advance = [&](int64_t by) -> Value {
    return arith::AddIOp::create(builder, step, shell.getIndex(by),
                                 arith::IntegerOverflowFlags::nsw);
  };
  auto getStage = [&](Value of) -> Value {
    return arith::RemUIOp::create(builder, of, shell.getIndex(stages));
  };

  // The stage to refill is the one that the last step read, so one barrier
  // both ends those reads and shows this step's copies to all warps.
  if (hasCopies) {
    AsyncWaitOp::create(builder, stages - 2);
    Value ahead = advance(stages - 1);
    copy(ahead, getStage(ahead));
  }
  // The last step fetches its own tile again, which needs no mask.
  Value following = advance(1);
  SmallVector<Value> later = fetch(arith::MinSIOp::create(
      builder, following,
      arith::SubIOp::create(builder, steps, shell.getIndex(1))));

  Value stage = getStage(step);
  auto take = [&](size_t index) {
    ValueRange rest = carried.drop_front(count);
    for (FactorStream *earlier : ArrayRef(streams).take_front(index))
      rest = rest.drop_front(earlier->getNumFetched());
    return streams[index]->take(
        step, stage, rest.take_front(streams[index]->getNumFetched()));
  };
  SmallVector<Value> results = body(step, take, carried.take_front(count));
  results.append(later);
  return results;
}

void Pipeline::finish() {
  if (hasCopies)
    AsyncWaitOp::create(builder, /*keep=*/0);
}
