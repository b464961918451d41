//===- KeyLoop.cpp - The loop of attention, and its two products ----------===//

#include "KeyLoop.h"

#include "fuse-mlir/Dialect/LayoutAttrs.h"

using namespace mlir;
using namespace mlir::fuse;

static FactorStream openQueries(ProductEmitter &product, Placement tile) {
  return product.openStream(Queries, {tile.batch, tile.outer, nullptr},
                            /*stages=*/0);
}

static Value loadQueries(ProductEmitter &product, Placement tile) {
  Value zero = product.shell.getIndex(0);
  FactorStream queries = openQueries(product, tile);
  return queries.take(zero, nullptr, queries.fetch(zero));
}

static Value getZeroScores(ProductEmitter &product) {
  return product.getZeros(product.plan.tile.rows, product.plan.tile.depth,
                          product.plan.kernel.scores->accumulator);
}

namespace {
/// Keys and values come by `cp.async`, or through registers.
class StreamLoop : public KeyLoop {
public:
  StreamLoop(ProductEmitter &product, Placement tile, Value steps)
      : product(product), plan(product.plan), builder(product.builder),
        keys(product.openStream(
            Keys, {tile.batch, product.shell.getIndex(0), nullptr, tile.chunk},
            plan.stages)),
        values(product.openStream(
            Rhs, {tile.batch, nullptr, tile.inner, tile.chunk}, plan.stages)),
        pipeline(product.shell, builder, {&keys, &values}, plan.stages, steps),
        queries(loadQueries(product, tile)) {}

  SmallVector<Value> runUntil(Value end, ValueRange state, Body body) final {
    return pipeline.runUntil(
        end, state,
        [&](Value step, const Pipeline::Tiles &tiles, ValueRange carried) {
          Value products = multiply(*plan.kernel.scores, queries, tiles, 0,
                                    getZeroScores(product));
          auto weigh = [&](Value weights, Value sums) {
            return multiply(plan.kernel.result, weights, tiles, 1, sums);
          };
          return body(step, products, weigh, carried);
        });
  }

  void finish() final { pipeline.finish(); }

protected:
  /// Adds `lhs` times the tile of `stream` to `sums`.
  virtual Value multiply(const Contraction &which, Value lhs,
                         const Pipeline::Tiles &tiles, size_t stream,
                         Value sums) = 0;

  ProductEmitter &product;
  const ProductPlan &plan;
  TileBuilder &builder;
  FactorStream keys, values;
  Pipeline pipeline;
  Value queries;
};

/// By `mma.sync`, with each row pinned to one warp. Another layout may need
/// fewer loads, but would put barriers in the loop.
class ChainedLoop final : public StreamLoop {
public:
  using StreamLoop::StreamLoop;

private:
  Value multiply(const Contraction &which, Value lhs,
                 const Pipeline::Tiles &tiles, size_t stream,
                 Value sums) override {
    auto type = cast<RankedTensorType>(sums.getType());
    Layout rows = cast<AccumulatorType>(getAccumulatorType(type))
                      .getLayout(plan.tile.warps);
    Value rhs = tiles.take(stream);
    Value pinned = LayoutCastOp::create(
        builder, getTileType(rows, type.getElementType()), sums);
    return LayoutCastOp::create(builder, type,
                                product.multiply(which, lhs, rhs, pinned));
  }
};

/// For wide types. Registers hold only a short part of the depth of both
/// factors, so those wait in shared memory.
class StagedLoop final : public StreamLoop {
public:
  StagedLoop(ProductEmitter &product, Placement tile, Value steps)
      : StreamLoop(product, tile, steps),
        stagedQueries(StagedMatrix::store(builder, queries)) {}

private:
  Value multiply(const Contraction &which, Value lhs,
                 const Pipeline::Tiles &tiles, size_t stream,
                 Value sums) override {
    StagedMatrix left =
        lhs == queries ? stagedQueries : StagedMatrix::store(builder, lhs);
    StagedMatrix right = tiles.takeStaged(stream);
    int64_t depth = cast<TensorType>(lhs.getType()).getDimSize(1);
    int64_t partBytes = plan.usesTensorCores(which) ? 128 : 32;
    int64_t part = std::gcd(depth, partBytes / getStorageBytes(which.lhs.type));
    KernelShell &shell = product.shell;
    return builder
        .loop(shell.getIndex(0), shell.getIndex(depth / part),
              shell.getIndex(1), sums,
              [&](Value index, ValueRange state) {
                Value rows = left.load(builder, 1, index, part);
                Value columns = right.load(builder, 0, index, part);
                return SmallVector<Value>{
                    product.multiply(which, rows, columns, state[0])};
              })
        .front();
  }

  StagedMatrix stagedQueries;
};

/// For a single query, each product is a multiplication and a reduction.
class RowLoop final : public StreamLoop {
public:
  using StreamLoop::StreamLoop;

private:
  Value multiply(const Contraction &which, Value lhs,
                 const Pipeline::Tiles &tiles, size_t stream,
                 Value sums) override {
    Type type = which.accumulator;
    auto widen = [&](Value tile, const Factor &factor) {
      if (factor.type == type || isa<FloatType>(type))
        return builder.convert(tile, type);
      return factor.isUnsigned ? builder.apply<arith::ExtUIOp>(type, tile)
                               : builder.apply<arith::ExtSIOp>(type, tile);
    };
    using Kind = vector::CombiningKind;
    Value column = builder.transpose(widen(lhs, which.lhs), {1, 0});
    Value terms = builder.combine(Kind::MUL, column,
                                  widen(tiles.take(stream), which.rhs));
    return builder.combine(Kind::ADD, sums,
                           builder.reduce(Kind::ADD, terms, 0));
  }
};

/// By TMA and `wgmma`. The consumers never wait for each other, so one's
/// softmax overlaps the other's products.
class WarpgroupLoop final : public KeyLoop {
public:
  WarpgroupLoop(ProductEmitter &product, Placement tile, Value steps);
  SmallVector<Value> runUntil(Value end, ValueRange state, Body body) override;

private:
  ProductEmitter &product;
  const ProductPlan &plan;
  TileBuilder &builder;
  TmaRing keys, values;
  std::optional<TmaRing> queryRing;
  Handover keyHandover, valueHandover;
  StagedMatrix queries;
  Value next;
};
} // namespace

WarpgroupLoop::WarpgroupLoop(ProductEmitter &product, Placement tile,
                             Value steps)
    : product(product), plan(product.plan), builder(product.builder),
      keys(product.openRing(Keys, plan.stages)),
      values(product.openRing(Rhs, plan.stages)),
      keyHandover(product.shell, builder, plan.stages, /*loads=*/1),
      valueHandover(product.shell, builder, plan.stages, /*loads=*/1),
      next(product.shell.getIndex(0)) {
  Value zero = next;
  std::optional<Handover> queryHandover;
  if (!plan.factors[Queries].windows.empty()) {
    queryRing.emplace(product.openRing(Queries, /*stages=*/1));
    queryHandover.emplace(product.shell, builder, /*stages=*/1, /*loads=*/1);
  }
  specializeWarps(builder, plan.tile.warps, [&] {
    if (queryRing)
      queryRing->load({tile.batch, tile.outer, zero}, nullptr,
                      queryHandover->getFull());
    builder.loop(zero, steps, product.shell.getIndex(1), {},
                 [&](Value step, ValueRange) {
                   keys.load({tile.batch, zero, step},
                             keyHandover.acquire(step), keyHandover.getFull());
                   values.load({tile.batch, step, tile.inner},
                               valueHandover.acquire(step),
                               valueHandover.getFull());
                   return SmallVector<Value>();
                 });
  });
  if (queryRing) {
    queries = queryRing->getStage(queryHandover->await(zero));
    return;
  }
  // In registers, they would take the room of the sums.
  FactorStream computed = openQueries(product, tile);
  queries = computed.takeStaged(zero, nullptr, computed.fetch(zero));
}

SmallVector<Value> WarpgroupLoop::runUntil(Value end, ValueRange state,
                                           Body body) {
  const Plane &plane = plan.factors[Keys];
  int64_t head = plane.getLength(plane.getRows());
  return builder.loop(
      std::exchange(next, end), end, product.shell.getIndex(1), state,
      [&](Value step, ValueRange carried) {
        auto multiply = [&](const Contraction &which,
                            ProductEmitter::Operand lhs, TmaRing &rhs,
                            Handover &handover, Value sums, int64_t depth) {
          Value stage = handover.await(step);
          Value start = WgmmaInitOp::create(
              builder, getAccumulatorType(sums.getType()), sums);
          Value result = WgmmaResultOp::create(
              builder, sums.getType(),
              product.startMultiplying(which, lhs, rhs.getStage(stage), start,
                                       depth));
          handover.release(step);
          return result;
        };
        auto weigh = [&](Value weights, Value sums) {
          return multiply(plan.kernel.result, weights, values, valueHandover,
                          sums, plan.tile.depth);
        };
        Value products = multiply(*plan.kernel.scores, queries, keys,
                                  keyHandover, getZeroScores(product), head);
        return body(step, products, weigh, carried);
      });
}

std::unique_ptr<KeyLoop> KeyLoop::create(ProductEmitter &product,
                                         Placement tile, Value steps) {
  if (product.plan.usesWarpgroups)
    return std::make_unique<WarpgroupLoop>(product, tile, steps);
  if (product.plan.hasOneRow())
    return std::make_unique<RowLoop>(product, tile, steps);
  if (product.plan.chainsProducts())
    return std::make_unique<ChainedLoop>(product, tile, steps);
  return std::make_unique<StagedLoop>(product, tile, steps);
}
