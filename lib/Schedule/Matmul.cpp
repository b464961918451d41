//===- Matmul.cpp - The main loops of a matrix product --------------------===//

#include "ProductEmitter.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::fuse;

/// A thread block takes one tile, and all of its warps both load and multiply.
void fuse::emitMatmul(ProductEmitter &product) {
  const ProductPlan &plan = product.plan;
  const Contraction &result = plan.kernel.result;
  TileBuilder &builder = product.builder;
  Placement tile = product.place(product.shell.getBlockId());
  FactorStream lhs = product.openStream(
      Lhs, {tile.batch, tile.outer, nullptr, tile.chunk}, plan.stages);
  FactorStream rhs = product.openStream(
      Rhs, {tile.batch, nullptr, tile.inner, tile.chunk}, plan.stages);
  Value steps = product.countOwnSteps(tile, lhs.countSteps());
  Pipeline pipeline(product.shell, builder, {&lhs, &rhs}, plan.stages, steps);
  Value zeros =
      product.getZeros(plan.tile.rows, plan.tile.columns, result.accumulator);
  auto multiply = [&](Value, const Pipeline::Tiles &tiles, ValueRange state) {
    // A computed factor may need a barrier, across which the other would have
    // to be held in registers.
    Value right = rhs.isCopied() ? nullptr : tiles.take(1);
    Value left = tiles.take(0);
    return SmallVector<Value>{product.multiply(
        result, left, right ? right : tiles.take(1), state[0])};
  };
  Value sums = pipeline.runUntil(steps, zeros, multiply).front();
  pipeline.finish();
  if (plan.factors[Lhs].pairsBytes)
    sums = builder.shuffle(sums, 0, 2, plan.tile.rows / 2);
  if (plan.factors[Rhs].pairsBytes)
    sums = builder.shuffle(sums, 1, 2, plan.tile.columns / 2);
  product.emitEpilogue(tile, {sums});
}

/// A thread block takes tiles in turn. Its producer runs ahead, and so has the
/// ring full for the next tile by the time that the others have stored one.
void fuse::emitWarpgroupMatmul(ProductEmitter &product) {
  const ProductPlan &plan = product.plan;
  const Contraction &result = plan.kernel.result;
  KernelShell &shell = product.shell;
  TileBuilder &builder = product.builder;
  TmaRing lhs = product.openRing(Lhs, plan.stages);
  TmaRing rhs = product.openRing(Rhs, plan.stages);
  Handover handover(shell, builder, plan.stages, /*loads=*/2);
  product.prepareEpilogue();
  const Plane &left = plan.factors[Lhs];
  Value allSteps =
      TileEmitter(shell, *left.trace, left.tiling, {}, builder.mark())
          .evaluate(left.getColumns().extent.ceilDiv(plan.tile.depth));
  Value zero = shell.getIndex(0);
  Value one = shell.getIndex(1);
  Value jobs = product.countJobs();
  Value blocks = arith::IndexCastUIOp::create(
      builder, zero.getType(),
      gpu::GridDimOp::create(builder, gpu::Dimension::x));
  // `visit` also gets the number of the tile's first slice, and their count.
  auto forEachTile = [&](function_ref<void(Placement, Value, Value)> visit) {
    builder.loop(shell.getBlockId(), jobs, blocks, zero,
                 [&](Value job, ValueRange first) {
                   Placement tile = product.place(job);
                   Value steps = product.countOwnSteps(tile, allSteps);
                   visit(tile, first.front(), steps);
                   return SmallVector<Value>{
                       arith::AddIOp::create(builder, first.front(), steps)};
                 });
  };

  specializeWarps(builder, plan.tile.warps, [&] {
    forEachTile([&](Placement tile, Value first, Value steps) {
      builder.loop(zero, steps, one, {}, [&](Value step, ValueRange) {
        Value stage =
            handover.acquire(arith::AddIOp::create(builder, first, step));
        Value depth = product.locateStep(tile, step);
        lhs.load({tile.batch, tile.outer, depth}, stage, handover.getFull());
        rhs.load({tile.batch, depth, tile.inner}, stage, handover.getFull());
        return SmallVector<Value>();
      });
    });
  });

  forEachTile([&](Placement tile, Value first, Value steps) {
    auto multiply = [&](Value slice, Value accumulator) {
      Value stage = handover.await(slice);
      return product.startMultiplying(result, lhs.getStage(stage),
                                      rhs.getStage(stage), accumulator,
                                      plan.tile.depth);
    };
    Value zeros =
        product.getZeros(plan.tile.rows, plan.tile.columns, result.accumulator);
    Value start = WgmmaInitOp::create(
        builder, getAccumulatorType(zeros.getType()), zeros);
    Value last = arith::SubIOp::create(
        builder, arith::AddIOp::create(builder, first, steps), one);
    // One product stays in flight, while the one before it frees its stage.
    auto runSlices = [&](Value begin, Value end, Value accumulator) {
      auto body = [&](Value before, ValueRange state) {
        Value next = multiply(arith::AddIOp::create(builder, before, one),
                              state.front());
        WgmmaWaitOp::create(builder, /*keep=*/1);
        handover.release(before);
        return SmallVector<Value>{next};
      };
      return builder.loop(begin, end, one, accumulator, body).front();
    };
    Value accumulator = multiply(first, start);
    // Halfway, neither the last stores nor these loads hold anything up.
    Value middle = first;
    if (!plan.preloads.empty()) {
      middle = arith::AddIOp::create(
          builder, first, builder.createOrFold<arith::ShRUIOp>(steps, one));
      accumulator = runSlices(first, middle, accumulator);
      product.startPreloads(tile);
    }
    Value sums = WgmmaResultOp::create(builder, zeros.getType(),
                                       runSlices(middle, last, accumulator));
    handover.release(last);
    if (!plan.preloads.empty())
      product.awaitPreloads(arith::DivUIOp::create(builder, first, steps));
    product.emitEpilogue(tile, {sums});
  });
}
