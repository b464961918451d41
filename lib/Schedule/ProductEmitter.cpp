//===- ProductEmitter.cpp - The grid and the epilogue of a product --------===//

#include "ProductEmitter.h"

using namespace mlir;
using namespace mlir::fuse;

void fuse::emitProductKernel(Step &step) {
  ProductEmitter product(step);
  if (product.plan.kernel.scores)
    emitAttention(product);
  else if (product.plan.phase == Phase::Combine)
    product.emitEpilogue(product.place(product.shell.getBlockId()), {});
  else if (product.plan.usesWarpgroups)
    emitWarpgroupMatmul(product);
  else
    emitMatmul(product);
  product.shell.finish();
}

ProductEmitter::ProductEmitter(Step &step)
    : plan(*step.product), shell(step),
      builder(plan.kernel.result.lhs.step->getLoc(), /*rank=*/2) {
  builder.setInsertionPoint(shell.getEnd());
  TileEmitter sizes(shell, step.getTrace(), step.getTiling(), {},
                    shell.getEnd());
  auto count = [&](const TraceAxis &axis) {
    return sizes.evaluate(axis.vectors.ceilDiv(step.getTiling()[axis].vectors));
  };
  down = count(step.getTrace().getOuterAxis());
  across = count(step.getTrace().getInnerAxis());
}

Value ProductEmitter::countJobs() {
  const Plane &result = plan.epilogue;
  TileEmitter sizes(shell, *result.trace, result.tiling, {}, builder.mark());
  Value batch = sizes.evaluate(
      result.trace->assume(plan.kernel.epilogue.batchExtent) * plan.chunks);
  return builder.createOrFold<arith::MulIOp>(
      batch, builder.createOrFold<arith::MulIOp>(down, across));
}

Placement ProductEmitter::place(Value job) {
  Value chunks = shell.getIndex(plan.phase == Phase::Partial ? plan.chunks : 1);
  Placement tile = placeTile(builder.createOrFold<arith::DivUIOp>(job, chunks));
  tile.chunk = builder.createOrFold<arith::RemUIOp>(job, chunks);
  return tile;
}

Value ProductEmitter::countOwnSteps(Placement tile, Value steps) {
  Value padded = builder.createOrFold<arith::AddIOp>(
      steps, shell.getIndex(plan.chunks - 1));
  return builder.createOrFold<arith::DivUIOp>(
      builder.createOrFold<arith::SubIOp>(padded, tile.chunk),
      shell.getIndex(plan.chunks));
}

Value ProductEmitter::locateStep(Placement tile, Value step) {
  constexpr auto noWrap = arith::IntegerOverflowFlags::nsw;
  return builder.createOrFold<arith::AddIOp>(
      builder.createOrFold<arith::MulIOp>(step, shell.getIndex(plan.chunks),
                                          noWrap),
      tile.chunk, noWrap);
}

Placement ProductEmitter::placeTile(Value tile) {
  auto divide = [&](Value value, Value divisor) {
    Value quotient = builder.createOrFold<arith::DivUIOp>(value, divisor);
    return std::pair(quotient,
                     builder.createOrFold<arith::RemUIOp>(value, divisor));
  };
  Value batch;
  if (!plan.epilogue.trace->getBatch().is(0))
    std::tie(batch, tile) =
        divide(tile, builder.createOrFold<arith::MulIOp>(down, across));

  // Under a causal mask the last rows take longest, so they start first.
  if (plan.kernel.scores) {
    auto [fromEnd, column] = divide(tile, across);
    Value last = builder.createOrFold<arith::SubIOp>(down, shell.getIndex(1));
    return {batch, builder.createOrFold<arith::SubIOp>(last, fromEnd), column};
  }

  // Blocks that run together go down a band of rows before they go across, so
  // that they share both factors in L2.
  constexpr int64_t bandRows = 8;
  Value band = shell.getIndex(bandRows);
  auto [index, within] =
      divide(tile, builder.createOrFold<arith::MulIOp>(across, band));
  Value first = builder.createOrFold<arith::MulIOp>(index, band);
  Value height = band;
  if (std::optional<int64_t> rows = getConstantIntValue(down);
      rows && *rows < bandRows)
    height = down;
  else if (!rows || *rows % bandRows != 0)
    height = arith::MinUIOp::create(
        builder, arith::SubIOp::create(builder, down, first), band);
  auto [column, row] = divide(within, height);
  return {batch, builder.createOrFold<arith::AddIOp>(first, row), column};
}

FactorStream ProductEmitter::openStream(FactorRole role, Placement tile,
                                        int64_t stages) {
  const Plane &plane = plan.factors[role];
  if (plane.isTransposed)
    std::swap(tile.outer, tile.inner);
  const TraceAxis &depth =
      role == Lhs || role == Queries ? plane.getColumns() : plane.getRows();
  FactorStream stream(shell, builder, plane, depth, tile, stages);
  if (tile.chunk)
    stream.interleave(tile.chunk, shell.getIndex(plan.chunks));
  return stream;
}

TmaRing ProductEmitter::openRing(FactorRole role, int64_t stages) {
  const Plane &plane = plan.factors[role];
  return {shell, builder, plane, plane.windows.front(), stages};
}

Value ProductEmitter::getZeros(int64_t rows, int64_t columns, Type element) {
  return builder.broadcast(builder.constant(builder.getZeroAttr(element)),
                           {rows, columns});
}

Value ProductEmitter::multiply(const Contraction &product, Value lhs, Value rhs,
                               Value sums) {
  return DotOp::create(builder, product.lhs.step->getLoc(), sums.getType(), lhs,
                       rhs, sums, plan.isTf32(product), product.lhs.isUnsigned,
                       product.rhs.isUnsigned);
}

Value ProductEmitter::startMultiplying(const Contraction &product, Operand lhs,
                                       StagedMatrix rhs, Value accumulator,
                                       int64_t depth) {
  const auto *staged = std::get_if<StagedMatrix>(&lhs);
  SmallVector<Value> lhsOffsets;
  if (staged)
    lhsOffsets = staged->getOffsets(builder);
  return WgmmaOp::create(
      builder, product.lhs.step->getLoc(), accumulator.getType(),
      staged ? staged->ring : std::get<Value>(lhs), lhsOffsets, rhs.ring,
      rhs.getOffsets(builder), accumulator, depth,
      staged && staged->isTransposed, rhs.isTransposed, product.lhs.isUnsigned,
      product.rhs.isUnsigned);
}

void ProductEmitter::prepareEpilogue() {
  for (const TmaWindow &window : plan.epilogue.windows)
    staging.emplace_back(shell, builder, plan.epilogue, window, /*stages=*/1);
  for (const auto &[window, place] : plan.preloads)
    preloads.emplace_back(staging[place], window);
  if (!preloads.empty())
    preloaded = allocateMBarriers(builder, 1, std::ssize(preloads));
}

void ProductEmitter::startPreloads(Placement tile) {
  // The last tile's results must have left.
  TmaWaitOp::create(builder, /*keep=*/0);
  for (TmaRing &ring : preloads)
    ring.load(tile, /*stage=*/nullptr, preloaded);
}

void ProductEmitter::awaitPreloads(Value count) {
  MBarrierWaitOp::create(builder, preloaded,
                         arith::ConstantIndexOp::create(builder, 0),
                         builder.toIndex(count));
}

void ProductEmitter::emitEpilogue(Placement tile, const Results &results) {
  Trace &trace = *plan.epilogue.trace;
  TileEmitter epilogue(shell, trace, plan.epilogue.tiling, tile,
                       &*builder.getInsertionPoint());
  for (const ReductionSite &site : trace.getLiveSites()) {
    Value value = site.step == plan.kernel.result.lhs.step  ? results.sums
                  : site.kind == vector::CombiningKind::ADD ? results.total
                                                            : results.maximum;
    epilogue.defineMatrix(site.node,
                          builder.convert(value, site.node->getType()));
  }
  // The last tile's stores have had a whole product's time. Waiting for them
  // first lets each result leave its register as soon as it is made.
  if (!staging.empty() && plan.isPersistent() && preloads.empty()) {
    TmaWaitOp::create(builder, /*keep=*/0);
    BarrierOp::create(builder);
  }
  for (auto [ring, preload] : llvm::zip_equal(preloads, plan.preloads))
    epilogue.defineMatrix(preload.first.access, ring.read());
  auto matrices =
      llvm::map_to_vector(plan.epilogue.windows, [&](const TmaWindow &window) {
        epilogue.dropEffect(window.access);
        return epilogue.evaluateMatrix(window.access->operands[1]);
      });
  epilogue.emitEffects();
  for (auto [ring, matrix] : llvm::zip_equal(staging, matrices))
    ring.store(matrix, tile);
}
