//===- Elementwise.cpp - Schedules that spread all axes over the grid -----===//

#include "TilePlan.h"

#include "fuse-mlir/Analysis/TracePressure.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr int64_t warps = 4;
static constexpr int64_t threads = warps * Chip::warpSize;

/// A few independent loads in each thread hide the latency of memory.
static int64_t getVectorsPerThread(const Trace &trace, int64_t width) {
  bool loops = llvm::any_of(trace.getAxes(), [](const TraceAxis &axis) {
    return axis.role == TraceAxis::Role::Serial;
  });
  int64_t elements = loops ? minElementsPerThread : getElementBudget(trace);
  return std::clamp<int64_t>(elements / width, 1, width == 1 ? 4 : 2);
}

TilePlan fuse::tileFlat(const Trace &trace, const Chip &chip,
                        int64_t mostVectors) {
  const TraceAxis &outer = trace.getOuterAxis();
  int64_t vectors =
      threads * std::min(getVectorsPerThread(trace, outer.width), mostVectors);
  // A small tensor is better off on more multiprocessors.
  if (std::optional<int64_t> total = outer.vectors.getConstant())
    while (vectors > threads && *total < vectors * 2 * chip.multiprocessors)
      vectors /= 2;
  vectors = std::max(clipTile(outer, vectors), Chip::warpSize);
  TilePlan tiling{clipWarps(vectors, warps), {{&outer, {vectors}}}};
  if (outer.edges)
    tiling.tiles[outer.edges] = {.vectors = tiling.warps * Chip::warpSize,
                                 .isLooped =
                                     !outer.vectors.ceilDiv(vectors).is(1)};
  return tiling;
}

/// Gives each inner axis `inner` vectors and the outer one the rest of `total`.
static TilePlan tileGrid(const Trace &trace, int64_t inner, int64_t total,
                         int64_t maxWarps) {
  TilePlan tiling;
  int64_t widest = 1;
  for (const TraceAxis *axis : getTiledAxes(trace)) {
    tiling.tiles[axis] = {clipTile(*axis, inner)};
    // As a loop, the edges cost nothing in the blocks that have none.
    if (axis->edges)
      tiling.tiles[axis->edges] = {
          .vectors = 2 * axis->width,
          .isLooped = !axis->vectors.ceilDiv(tiling[*axis].vectors).is(1)};
    widest = std::max(widest, tiling[*axis].vectors);
  }
  int64_t outer = clipTile(trace.getOuterAxis(), total / widest);
  tiling.tiles[&trace.getOuterAxis()] = {outer};
  tiling.warps = clipWarps(outer * widest, maxWarps);
  return tiling;
}

static void peel(TilePlan &tiling) {
  for (auto &[axis, tile] : tiling.tiles)
    tile.isPeeled = !axis->isEdges;
}

/// A warp keeps to one row, so that all of a thread's accesses share an
/// address. It takes two if they are dynamic, or would fill half of it at most.
static TilePlan tileLongLines(const Trace &trace, int64_t elementsPerThread) {
  int64_t most =
      Chip::warpSize *
      std::max<int64_t>(elementsPerThread / trace.getWalk().innerWidth, 2);
  int64_t line = std::min<int64_t>(
      most,
      llvm::alignTo(findLongestAxis(trace).value_or(most / 2), Chip::warpSize));
  int64_t rowsPerWarp = 2 * line <= most ? 2 : 1;
  int64_t rowWarps =
      std::gcd(trace.getOuterAxis().vectors.getConstant().value_or(1), warps);
  TilePlan tiling =
      tileGrid(trace, line, rowWarps * rowsPerWarp * line, rowWarps);
  peel(tiling);
  return tiling;
}

TilePlan fuse::tileLines(const Trace &trace) {
  const Walk &walk = trace.getWalk();
  if (walk.outerStride > 1) {
    TilePlan tiling = tileGrid(trace, Chip::warpSize, threads, warps);
    if (findNarrowWidth(trace))
      peel(tiling);
    return tiling;
  }
  // Rows that are misaligned in different ways have nothing to share.
  if (int64_t elements = getCheapElementBudget(trace);
      elements > 0 && walk.rowStart &&
      llvm::all_of(getTiledAxes(trace), [&](const TraceAxis *axis) {
        return trace.getModel().estimate(axis->extent) >=
               double(elements * Chip::warpSize) / 4;
      }))
    return tileLongLines(trace, elements);

  // A thread's vectors lie in several rows, and share what the rows share.
  int64_t total = threads * getVectorsPerThread(trace, walk.innerWidth);
  // Enough rows for each thread to have one element of their edges.
  if (walk.rowStart)
    total = std::max(total, std::min(getElementBudget(trace), int64_t(16)) /
                                walk.innerWidth * threads);
  int64_t rows = clipTile(trace.getOuterAxis(), total / Chip::warpSize);
  return tileGrid(trace, total / rows, total, warps);
}

TilePlan fuse::tileSquares(const Trace &trace) {
  const Walk &walk = trace.getWalk();
  constexpr int64_t squareWarps = 8;
  int64_t elements = squareWarps * Chip::warpSize *
                     std::min<int64_t>(getElementBudget(trace), 16);
  int64_t side = elements >= 64 * 64 ? 64 : 32;
  int64_t rows =
      clipTile(trace.getOuterAxis(), side / walk.outerWidth) * walk.outerWidth;
  int64_t total = elements / (walk.outerWidth * walk.innerWidth);
  TilePlan tiling = tileGrid(
      trace, std::max<int64_t>(elements / rows / walk.innerWidth, 1), total, 1);
  // Each access has vectors along one axis only, so it has more of them.
  int64_t widest = 1;
  for (const TraceAxis *axis : getTiledAxes(trace))
    widest = std::max(widest, tiling[*axis].vectors);
  int64_t width = std::min(walk.outerWidth, walk.innerWidth);
  tiling.warps = clipWarps(
      tiling[trace.getOuterAxis()].vectors * widest * width, squareWarps);
  if (!findNarrowWidth(trace))
    return tiling;

  // The same square in fewer threads, which each find their way through shared
  // memory once.
  tiling.warps =
      clipWarps(elements / getCheapElementBudget(trace), tiling.warps);
  // Masks along one axis are few. Along two, each access has its own.
  auto isRagged = [](const auto &entry) {
    return !coversExactly(*entry.first, entry.second.vectors);
  };
  if (llvm::count_if(tiling.tiles, isRagged) > 1)
    peel(tiling);
  return tiling;
}
