//===- ProductPlanner.cpp - What planning any product takes ---------------===//

#include "ProductPlanner.h"

#include "fuse-mlir/Dialect/TileOps.h"

using namespace mlir;
using namespace mlir::fuse;

ProductPlanner::ProductPlanner(ProductPlan &plan, const Chip &chip,
                               ProductLimits limits)
    : plan(plan), model(plan.epilogue.trace->getModel()), chip(chip),
      limits(limits), result(plan.kernel.result),
      bytes(getStorageBytes(result.lhs.type)),
      rows(limits.maxRows ? double(*limits.maxRows)
                          : model.estimate(result.getRows())),
      batch(model.estimate(plan.kernel.epilogue.batchExtent)) {}

void fuse::setTile(Plane &plane, int64_t rows, int64_t columns,
                   std::optional<int> looped) {
  plane.tiling.tiles[&plane.getRows()] = {rows / plane.getRows().width,
                                          looped == 0};
  plane.tiling.tiles[&plane.getColumns()] = {columns / plane.getColumns().width,
                                             looped == 1};
}

void ProductPlanner::setTiles() {
  const ProductTile &tile = plan.tile;
  setTile(plan.epilogue, tile.rows, tile.columns, std::nullopt);
  setTile(plan.factors[Lhs], tile.rows, tile.depth, 1);
  setTile(plan.factors[Rhs], tile.depth, tile.columns, 0);
  plan.epilogue.tiling.warps =
      tile.warps + (plan.usesWarpgroups ? warpsPerWarpgroup : 0);
}

void ProductPlanner::chooseStages(int64_t stageBytes, int64_t freeBytes,
                                  int64_t wanted) {
  double steps =
      std::ceil(model.estimate(result.getDepth()) / double(plan.tile.depth));
  plan.stages = std::max<int64_t>(
      2, std::min({wanted, freeBytes / stageBytes, int64_t(steps) + 1}));
}

void ProductPlanner::tryWarpgroups() {
  constexpr double minRows = 64;
  if (!chip.has(ChipFeature::Wgmma) || rows < minRows)
    return;
  // The coordinates of TMA have 32 bits, and an empty depth is left to the
  // variant with 64.
  if (limits.indexBits != 32 ||
      (!result.getDepth().getConstant() && model.getKernel().getIndexBits()))
    return;
  if (result.lhs.isUnsigned != result.rhs.isUnsigned) {
    plan.whyNoWarpgroups = "only one factor is signed";
    return;
  }
  plan.whyNoWarpgroups = "TMA cannot deliver a factor as it is needed";
  auto addWindow = [&](FactorRole role) {
    Plane &plane = plan.factors[role];
    std::optional<TmaWindow> window =
        findTmaWindow(*plane.trace, plane.trace->getFactor());
    // Only 16-bit factors can be transposed on the way in.
    bool isAlongDepth = plane.isTransposed == (role == Rhs || role == Keys);
    if (window && (isAlongDepth || bytes == 2))
      plane.windows.push_back(*window);
    return !plane.windows.empty();
  };
  plan.usesWarpgroups =
      addWindow(Rhs) && addWindow(plan.kernel.scores ? Keys : Lhs);
  if (plan.kernel.scores)
    addWindow(Queries);
  if (plan.usesWarpgroups)
    plan.whyNoWarpgroups = {};
}

int64_t ProductPlanner::chooseTmaStores(int64_t freeBytes) {
  const Trace &trace = *plan.epilogue.trace;
  int64_t taken = 0;
  for (TraceNode *store : trace.getEffects()) {
    std::optional<TmaWindow> window = findTmaWindow(trace, store);
    if (!window)
      continue;
    const auto &access = *store->as<traced::Access>();
    int64_t elementBytes = getStorageBytes(access.element);
    // TMA writes whole pieces of 16 bytes, even past the end of a row.
    if (!window->sizes.back().isMultipleOf(bufferAlignment / elementBytes))
      continue;
    int64_t rowBytes = plan.tile.columns * elementBytes;
    bool isAlone = llvm::none_of(trace.getLiveNodes(), [&](TraceNode *other) {
      const auto *same = other->as<traced::Access>();
      return other != store && same && same->buffer == access.buffer;
    });
    if (isAlone && rowBytes % minDepthBytes == 0 &&
        taken + plan.tile.rows * rowBytes <= freeBytes) {
      plan.epilogue.windows.push_back(*window);
      taken += plan.tile.rows * rowBytes;
    }
  }
  return taken;
}
