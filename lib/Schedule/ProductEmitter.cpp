//===- ProductEmitter.cpp - The grid, the matmul loop and the epilogue ----===//

#include "ProductEmitter.h"

using namespace mlir;
using namespace mlir::fuse;

void fuse::emitProductKernel(Step &step) { ProductEmitter(step).emitKernel(); }

ProductEmitter::ProductEmitter(Step &step)
    : step(step), plan(*step.product), shell(step),
      builder(plan.kernel.result.lhs.step->getLoc(), /*rank=*/2) {
  builder.setInsertionPoint(shell.getEnd());
}

void ProductEmitter::emitKernel() {
  placeBlock();
  emitEpilogue(plan.kernel.scores ? emitAttention() : emitMatmul());
  shell.finish();
}

void ProductEmitter::placeBlock() {
  Trace &trace = *step.trace;
  TileEmitter sizes(shell, trace, step.tiling, {}, shell.getEnd());
  auto countTiles = [&](const TraceAxis &axis) {
    return sizes.evaluate(axis.vectors.ceilDiv(step.tiling[axis].vectors));
  };
  auto divide = [&](Value value, Value divisor) {
    Value quotient = builder.createOrFold<arith::DivUIOp>(value, divisor);
    return std::pair(quotient,
                     builder.createOrFold<arith::RemUIOp>(value, divisor));
  };
  Value down = countTiles(trace.getOuterAxis());
  Value across = countTiles(trace.getInnerAxis());
  Value tile = shell.getBlockId();
  if (!trace.getBatch().is(0))
    std::tie(placement.batch, tile) =
        divide(tile, builder.createOrFold<arith::MulIOp>(down, across));

  // Under a causal mask the last rows take longest, so they start first.
  if (plan.kernel.scores) {
    auto [fromEnd, column] = divide(tile, across);
    Value last = builder.createOrFold<arith::SubIOp>(down, shell.getIndex(1));
    placement.outer = builder.createOrFold<arith::SubIOp>(last, fromEnd);
    placement.inner = column;
    return;
  }

  // Blocks that run together go down a band of rows before they go across, so
  // that they share both factors in L2.
  Value band = shell.getIndex(8);
  auto [index, within] =
      divide(tile, builder.createOrFold<arith::MulIOp>(across, band));
  Value first = builder.createOrFold<arith::MulIOp>(index, band);
  Value height = builder.createOrFold<arith::MinUIOp>(
      builder.createOrFold<arith::SubIOp>(down, first), band);
  auto [column, row] = divide(within, height);
  placement.outer = builder.createOrFold<arith::AddIOp>(first, row);
  placement.inner = column;
}

FactorStream ProductEmitter::open(FactorRole role, Value row, Value column,
                                  int64_t stages) {
  const Plane &plane = plan.factors[role];
  if (plane.isTransposed)
    std::swap(row, column);
  const TraceAxis &depth =
      role == Lhs || role == Queries ? plane.getColumns() : plane.getRows();
  return {shell, builder, plane, depth, {placement.batch, row, column}, stages};
}

Value ProductEmitter::getZeros(int64_t rows, int64_t columns, Type element) {
  return builder.broadcast(builder.constant(builder.getZeroAttr(element)),
                           {rows, columns});
}

Value ProductEmitter::multiply(const Contraction &product, Value lhs, Value rhs,
                               Value sums) {
  return DotOp::create(builder, product.lhs.step->getLoc(), sums.getType(), lhs,
                       rhs, sums, plan.isTf32, product.lhs.isUnsigned,
                       product.rhs.isUnsigned);
}

ProductEmitter::Results ProductEmitter::emitMatmul() {
  const Contraction &product = plan.kernel.result;
  FactorStream lhs = open(Lhs, placement.outer, nullptr, plan.stages);
  FactorStream rhs = open(Rhs, nullptr, placement.inner, plan.stages);
  Value steps = lhs.countSteps();
  Pipeline pipeline(shell, builder, {&lhs, &rhs}, plan.stages, steps);
  Value zeros =
      getZeros(plan.tile.rows, plan.tile.columns, product.accumulator);
  SmallVector<Value> sums = pipeline.runUntil(
      steps, zeros, [&](Value, Pipeline::Take take, ValueRange state) {
        Value left = take(0);
        return SmallVector<Value>{multiply(product, left, take(1), state[0])};
      });
  pipeline.finish();
  return {sums.front()};
}

void ProductEmitter::emitEpilogue(const Results &results) {
  Trace &trace = *step.trace;
  TileEmitter epilogue(shell, trace, step.tiling, placement, shell.getEnd());
  for (const ReductionSite &site : trace.getLiveSites()) {
    Value value = site.step == plan.kernel.result.lhs.step  ? results.sums
                  : site.kind == vector::CombiningKind::ADD ? results.total
                                                            : results.maximum;
    epilogue.defineMatrix(site.node,
                          builder.convert(value, site.node->getType()));
  }
  epilogue.emitEffects();
}
