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

TilePlan fuse::tileFlat(const Trace &trace, const Chip &chip) {
  const TraceAxis &outer = trace.getOuterAxis();
  int64_t vectors = threads * getVectorsPerThread(trace, outer.width);
  // A small tensor is better off on more multiprocessors.
  if (std::optional<int64_t> total = outer.vectors.getConstant())
    while (vectors > threads && *total < vectors * 2 * chip.multiprocessors)
      vectors /= 2;
  vectors = std::max(clipTile(outer, vectors), Chip::warpSize);
  return {clipWarps(vectors, warps), {{&outer, {vectors}}}};
}

/// Gives each inner axis `inner` vectors and the outer one the rest of `total`.
static TilePlan tileGrid(const Trace &trace, int64_t inner, int64_t total,
                         int64_t maxWarps) {
  TilePlan tiling;
  int64_t widest = 1;
  for (const TraceAxis *axis : getTiledAxes(trace)) {
    tiling.tiles[axis] = {clipTile(*axis, inner)};
    if (axis->edges)
      tiling.tiles[axis->edges] = {2 * axis->width};
    widest = std::max(widest, tiling[*axis].vectors);
  }
  int64_t outer = clipTile(trace.getOuterAxis(), total / widest);
  tiling.tiles[&trace.getOuterAxis()] = {outer};
  tiling.warps = clipWarps(outer * widest, maxWarps);
  return tiling;
}

TilePlan fuse::tileLines(const Trace &trace) {
  // A thread's vectors lie in several rows, and share what the rows share.
  int64_t total =
      threads * getVectorsPerThread(trace, trace.getWalk().innerWidth);
  // Enough rows for each thread to have one element of their edges.
  if (const Walk &walk = trace.getWalk(); walk.separatesEdges)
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
  tiling.warps = clipWarps(tiling[trace.getOuterAxis()].vectors * widest *
                               std::min(walk.outerWidth, walk.innerWidth),
                           squareWarps);
  return tiling;
}
