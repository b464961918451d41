//===- KeyLoop.cpp - The loop of attention, and its two products ----------===//

#include "KeyLoop.h"

#include "fuse-mlir/Dialect/LayoutAttrs.h"

using namespace mlir;
using namespace mlir::fuse;

static Value loadQueries(ProductEmitter &product, Placement tile) {
  Value zero = product.shell.getIndex(0);
  FactorStream queries = product.openStream(
      Queries, {tile.batch, tile.outer, nullptr}, /*stages=*/0);
  return queries.take(zero, nullptr, queries.fetch(zero));
}

static Value getZeroScores(ProductEmitter &product) {
  return product.getZeros(product.plan.tile.rows, product.plan.tile.depth,
                          product.builder.getF32Type());
}

namespace {
/// By `cp.async` and `mma.sync`.
class WarpLoop final : public KeyLoop {
public:
  WarpLoop(ProductEmitter &product, Placement tile, Value steps)
      : product(product), plan(product.plan),
        keys(product.openStream(
            Keys, {tile.batch, product.shell.getIndex(0), nullptr},
            plan.stages)),
        values(product.openStream(Rhs, {tile.batch, nullptr, tile.inner},
                                  plan.stages)),
        pipeline(product.shell, product.builder, {&keys, &values}, plan.stages,
                 steps),
        queries(loadQueries(product, tile)) {}

  SmallVector<Value> runUntil(Value end, ValueRange state, Body body) override {
    return pipeline.runUntil(
        end, state, [&](Value step, Pipeline::Take take, ValueRange carried) {
          Value products = multiply(*plan.kernel.scores, queries, take(0),
                                    getZeroScores(product));
          auto weigh = [&](Value weights, Value sums) {
            return multiply(plan.kernel.result, weights, take(1), sums);
          };
          return body(step, products, weigh, carried);
        });
  }

  void finish() override { pipeline.finish(); }

private:
  /// Pins each row to one warp. Another layout may need fewer loads, but would
  /// put barriers in the loop.
  Value multiply(const Contraction &which, Value lhs, Value rhs, Value sums) {
    auto type = cast<RankedTensorType>(sums.getType());
    Layout rows = cast<AccumulatorType>(getAccumulatorType(type))
                      .getLayout(plan.tile.warps);
    Value pinned = LayoutCastOp::create(
        product.builder, getTileType(rows, type.getElementType()), sums);
    return LayoutCastOp::create(product.builder, type,
                                product.multiply(which, lhs, rhs, pinned));
  }

  ProductEmitter &product;
  const ProductPlan &plan;
  FactorStream keys, values;
  Pipeline pipeline;
  Value queries;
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
  ProductEmitter::Operand queries = {};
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
  if (queryRing)
    queries = {&*queryRing, queryHandover->await(zero)};
  else
    queries = {nullptr, loadQueries(product, tile)};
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
              product.startMultiplying(which, lhs, {&rhs, stage}, start,
                                       depth));
          handover.release(step);
          return result;
        };
        auto weigh = [&](Value weights, Value sums) {
          return multiply(plan.kernel.result, {nullptr, weights}, values,
                          valueHandover, sums, plan.tile.depth);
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
  return std::make_unique<WarpLoop>(product, tile, steps);
}
