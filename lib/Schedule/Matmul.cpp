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
  Value chunks = product.shell.getIndex(plan.chunks);
  Value block = product.shell.getBlockId();
  Placement tile =
      product.place(builder.createOrFold<arith::DivUIOp>(block, chunks));
  tile.chunk = builder.createOrFold<arith::RemUIOp>(block, chunks);
  FactorStream lhs =
      product.openStream(Lhs, {tile.batch, tile.outer, nullptr}, plan.stages);
  FactorStream rhs =
      product.openStream(Rhs, {tile.batch, nullptr, tile.inner}, plan.stages);
  // The chunks take turns along the depth, and none is without a step.
  for (FactorStream *stream : {&lhs, &rhs})
    stream->interleave(tile.chunk, chunks);
  Value steps = builder.createOrFold<arith::CeilDivUIOp>(
      builder.createOrFold<arith::SubIOp>(lhs.countSteps(), tile.chunk),
      chunks);
  Pipeline pipeline(product.shell, builder, {&lhs, &rhs}, plan.stages, steps);
  Value zeros =
      product.getZeros(plan.tile.rows, plan.tile.columns, result.accumulator);
  SmallVector<Value> sums = pipeline.runUntil(
      steps, zeros, [&](Value, Pipeline::Take take, ValueRange state) {
        Value left = take(0);
        return SmallVector<Value>{
            product.multiply(result, left, take(1), state[0])};
      });
  pipeline.finish();
  product.emitEpilogue(tile, {sums.front()});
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
  const Plane &left = plan.factors[Lhs];
  Value steps =
      TileEmitter(shell, *left.trace, left.tiling, {}, builder.mark())
          .evaluate(left.getColumns().extent.ceilDiv(plan.tile.depth));
  Value zero = shell.getIndex(0);
  Value one = shell.getIndex(1);
  Value tiles = product.countTiles();
  Value blocks = arith::IndexCastUIOp::create(
      builder, zero.getType(),
      gpu::GridDimOp::create(builder, gpu::Dimension::x));
  // `visit` also gets the number of the tile's first slice.
  auto forEachTile = [&](function_ref<void(Placement, Value)> visit) {
    builder.loop(shell.getBlockId(), tiles, blocks, zero,
                 [&](Value index, ValueRange first) {
                   visit(product.place(index), first.front());
                   return SmallVector<Value>{
                       arith::AddIOp::create(builder, first.front(), steps)};
                 });
  };

  specializeWarps(builder, plan.tile.warps, [&] {
    forEachTile([&](Placement tile, Value first) {
      builder.loop(zero, steps, one, {}, [&](Value step, ValueRange) {
        Value stage =
            handover.acquire(arith::AddIOp::create(builder, first, step));
        lhs.load({tile.batch, tile.outer, step}, stage, handover.getFull());
        rhs.load({tile.batch, step, tile.inner}, stage, handover.getFull());
        return SmallVector<Value>();
      });
    });
  });

  product.prepareEpilogue();
  forEachTile([&](Placement tile, Value first) {
    auto multiply = [&](Value slice, Value accumulator) {
      Value stage = handover.await(slice);
      return product.startMultiplying(result, {&lhs, stage}, {&rhs, stage},
                                      accumulator, plan.tile.depth);
    };
    Value zeros =
        product.getZeros(plan.tile.rows, plan.tile.columns, result.accumulator);
    Value start = WgmmaInitOp::create(
        builder, getAccumulatorType(zeros.getType()), zeros);
    Value last = arith::SubIOp::create(
        builder, arith::AddIOp::create(builder, first, steps), one);
    // One product stays in flight, while the one before it frees its stage.
    SmallVector<Value> end =
        builder.loop(first, last, one, multiply(first, start),
                     [&](Value before, ValueRange state) {
                       Value next =
                           multiply(arith::AddIOp::create(builder, before, one),
                                    state.front());
                       WgmmaWaitOp::create(builder, /*keep=*/1);
                       handover.release(before);
                       return SmallVector<Value>{next};
                     });
    Value sums = WgmmaResultOp::create(builder, zeros.getType(), end.front());
    handover.release(last);
    product.emitEpilogue(tile, {sums});
  });
}
