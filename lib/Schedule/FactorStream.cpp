//===- FactorStream.cpp - Tiles of factors, fetched ahead of use ----------===//

#include "FactorStream.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// StagedMatrix
//===----------------------------------------------------------------------===//

StagedMatrix StagedMatrix::store(TileBuilder &builder, Value matrix) {
  auto type = cast<TensorType>(matrix.getType());
  Value ring = builder.allocateRing(/*stages=*/1, type.getShape(),
                                    type.getElementType());
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  StoreOp::create(builder, matrix, ring, ValueRange{zero, zero, zero},
                  /*alignment=*/0, /*in_bounds=*/true);
  return {ring, zero};
}

SmallVector<Value> StagedMatrix::getOffsets(TileBuilder &builder) const {
  Value zero = arith::ConstantIndexOp::create(builder, 0);
  return {stage ? stage : zero, zero, zero};
}

Value StagedMatrix::load(TileBuilder &builder, unsigned dim, Value index,
                         int64_t length) const {
  auto type = cast<MemRefType>(ring.getType());
  TileShape shape(type.getShape().drop_front());
  SmallVector<Value> offsets = getOffsets(builder);
  dim ^= unsigned(isTransposed);
  shape[dim] = length;
  offsets[1 + dim] = builder.createOrFold<arith::MulIOp>(
      builder.toIndex(index), arith::ConstantIndexOp::create(builder, length));
  Value part = LoadOp::create(
      builder, RankedTensorType::get(shape, type.getElementType()), ring,
      offsets, /*fill=*/nullptr, /*alignment=*/0, /*in_bounds=*/true);
  return isTransposed ? builder.transpose(part, {1, 0}) : part;
}

//===----------------------------------------------------------------------===//
// FactorStream
//===----------------------------------------------------------------------===//

/// Of a tensor core's operand, four threads share each run of the depth.
static constexpr int64_t threadsAlongDepth = 4;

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
      copied(stages > 0 ? plane.getCopiedLoad() : nullptr), stages(stages) {
  TraceNode *factor = plane.trace->getFactor();
  if (copied || plane.hasTaps())
    ring = builder.allocateRing(copied ? stages : 1, shape, factor->getType());
  if (copied)
    return;
  for (TraceNode *node : plane.trace->getLiveNodes())
    if (node->isLoad() && node->variables.hasAny(looped) &&
        !llvm::is_contained(plane.ringedLoads, node))
      loads.push_back(node);
  fetchesMatrix = !factor->isLoad() && !hasCopies() && loads.size() == 1 &&
                  loads.front() == plane.getPaddedLoad();
}

Value FactorStream::countSteps() {
  return emitter.evaluate(looped.vectors.ceilDiv(plane.tiling[looped].vectors));
}

void FactorStream::enter(Value step, Value exists) {
  constexpr auto noWrap = arith::IntegerOverflowFlags::nsw;
  if (turn)
    step = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(step, turn->second, noWrap),
        turn->first, noWrap);
  emitter.enter(looped, step, &*builder.getInsertionPoint());
  // Whole tiles have no mask, but a step past the last must load nothing, not
  // even the indices that a copy's addresses come from.
  if (exists && emitter.isExact(looped))
    emitter.define(looped.inBounds, exists);
}

SmallVector<Value> FactorStream::getWindow(Value stage) {
  return StagedMatrix{ring, copied ? builder.toIndex(stage) : nullptr}
      .getOffsets(builder);
}

GatherOp FactorStream::emitGather(TraceNode *load) {
  Operation *op = emitter.evaluate(load).getDefiningOp();
  while (!isa<GatherOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return cast<GatherOp>(op);
}

Value FactorStream::emitMatrix() {
  TraceNode *factor = plane.trace->getFactor();
  return emitter.evaluateMatrix(factor, depth.inBounds,
                                builder.getZeroAttr(factor->getType()));
}

void FactorStream::copy(Value step, Value exists, Value stage) {
  enter(step, exists);
  if (copied)
    copyFactor(exists, stage);
  for (auto [index, load] : llvm::enumerate(plane.ringedLoads)) {
    GatherOp gather = emitGather(load);
    if (index == loadRings.size())
      loadRings.emplace_back(gather, stages, plane.depthRun != 0);
    loadRings[index].copy(gather, exists, stage);
  }
  emitter.leave();
}

void FactorStream::copyFactor(Value exists, Value stage) {
  const auto &access = *copied->as<traced::Access>();
  int64_t width = plane.trace->getInnerAxis().width;
  TileShape starts = emitter.getFullShape();
  if (width > 1)
    starts.back() = 1;
  auto getRuns = [&](TraceNode *node) {
    Value runs =
        builder.reshape(builder.broadcast(emitter.evaluate(node), starts),
                        ArrayRef(starts).take_front(2));
    if (plane.spreadsRows)
      return builder.shuffle(runs, 0, 2, threadsAlongDepth);
    // A thread needs four rows in a row and gets two from each matrix. The
    // eight rows of one matrix are stored together, in different banks.
    return plane.pairsBytes ? builder.shuffle(runs, 0, threadsAlongDepth, 2, 2)
                            : runs;
  };
  Value offsets = getRuns(copied->operands[0]);
  Value mask =
      builder.select(exists,
                     matchPattern(emitter.evaluate(copied->mask), m_One())
                         ? builder.constant(builder.getBoolAttr(true))
                         : getRuns(copied->mask),
                     builder.constant(builder.getBoolAttr(false)));
  AsyncGatherOp::create(
      builder, shell.getBuffer(access.buffer), offsets,
      matchPattern(mask, m_One())
          ? nullptr
          : builder.broadcast(mask, builder.getShape(offsets)),
      ring, getWindow(stage), width,
      access.alignment * getStorageBytes(access.element));
}

SmallVector<Value> FactorStream::fetch(Value step, Value exists) {
  enter(step, exists);
  auto values = llvm::map_to_vector(loads, [&](TraceNode *load) -> Value {
    return fetchesMatrix ? emitMatrix() : emitGather(load);
  });
  emitter.leave();
  return values;
}

Value FactorStream::compute(Value step, Value stage, ValueRange fetched) {
  if (fetchesMatrix)
    return fetched.front();
  enter(step);
  SmallVector<std::pair<GatherOp, Value>> standIns;
  for (auto [load, value] : llvm::zip_equal(loads, fetched))
    standIns.emplace_back(emitGather(load), value);
  for (auto [load, loadRing] : llvm::zip_equal(plane.ringedLoads, loadRings)) {
    GatherOp gather = emitGather(load);
    standIns.emplace_back(gather, loadRing.read(gather, stage));
  }
  Value tile = emitMatrix();
  emitter.leave();
  for (auto [gather, value] : standIns)
    gather.replaceAllUsesWith(value);
  return tile;
}

void FactorStream::release(Value step, Value stage, ValueRange fetched) {
  if (!plane.hasTaps())
    return;
  Value matrix = compute(step, stage, fetched);
  StoreOp::create(builder, matrix, ring, getWindow(stage), /*alignment=*/0,
                  /*in_bounds=*/true);
}

Value FactorStream::take(Value step, Value stage, ValueRange fetched) {
  Type element = plane.trace->getFactor()->getType();
  Value tile =
      ring ? LoadOp::create(builder, RankedTensorType::get(shape, element),
                            ring, getWindow(stage), /*fill=*/nullptr,
                            /*alignment=*/0, /*in_bounds=*/true)
           : compute(step, stage, fetched);
  // Any order of the depth will do if both factors have it. In this one, what a
  // thread holds of a tensor core's operand is a whole vector.
  if (int64_t run = plane.depthRun) {
    int64_t packed = 4 / getStorageBytes(element);
    tile = builder.shuffle(tile, 1, threadsAlongDepth, run / packed, packed);
  }
  if (plane.spreadsRows)
    tile = builder.shuffle(tile, 0, threadsAlongDepth, 2);
  if (plane.pairsBytes)
    tile = builder.shuffle(builder.shuffle(tile, 0, 2, threadsAlongDepth, 2), 1,
                           shape[1] / 2, 2);
  return plane.isTransposed ? builder.transpose(tile, {1, 0}) : tile;
}

StagedMatrix FactorStream::takeStaged(Value step, Value stage,
                                      ValueRange fetched) {
  if (copied)
    return {ring, builder.toIndex(stage), plane.isTransposed};
  // Stored as it was loaded, which keeps its vectors.
  Value matrix = take(step, stage, fetched);
  if (plane.isTransposed)
    matrix = builder.transpose(matrix, {1, 0});
  StagedMatrix staged = StagedMatrix::store(builder, matrix);
  staged.isTransposed = plane.isTransposed;
  return staged;
}

//===----------------------------------------------------------------------===//
// Pipeline
//===----------------------------------------------------------------------===//

ValueRange Pipeline::Tiles::getFetched(size_t stream) const {
  ValueRange rest = fetched;
  for (FactorStream *earlier : streams.take_front(stream))
    rest = rest.drop_front(earlier->getNumFetched());
  return rest.take_front(streams[stream]->getNumFetched());
}

Value Pipeline::Tiles::take(size_t stream) const {
  return streams[stream]->take(step, stage, getFetched(stream));
}

StagedMatrix Pipeline::Tiles::takeStaged(size_t stream) const {
  return streams[stream]->takeStaged(step, stage, getFetched(stream));
}

Pipeline::Pipeline(KernelShell &shell, TileBuilder &builder,
                   ArrayRef<FactorStream *> streams, int64_t stages,
                   Value steps)
    : shell(shell), builder(builder), streams(streams), stages(stages),
      steps(steps), next(shell.getIndex(0)),
      hasCopies(llvm::any_of(streams, std::mem_fn(&FactorStream::hasCopies))) {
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
    if (stream->hasCopies())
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
  Tiles tiles(streams, step, getStage(step), carried.drop_front(count));
  for (auto [index, stream] : llvm::enumerate(streams))
    stream->release(step, tiles.stage, tiles.getFetched(index));
  // The last step fetches its own tile again, which needs no mask.
  Value following = advance(1);
  SmallVector<Value> later = fetch(arith::MinSIOp::create(
      builder, following,
      arith::SubIOp::create(builder, steps, shell.getIndex(1))));

  SmallVector<Value> results = body(step, tiles, carried.take_front(count));
  results.append(later);
  return results;
}

void Pipeline::finish() {
  if (hasCopies)
    AsyncWaitOp::create(builder, /*keep=*/0);
}
