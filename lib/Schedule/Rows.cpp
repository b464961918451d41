//===- Rows.cpp - Reductions along memory ---------------------------------===//
//
// A row stays in registers if it fits, so it is read once however many
// reductions follow one another. Short rows share a warp, and a row of up to
// one warp's registers needs no barrier.
//
//===----------------------------------------------------------------------===//

#include "TilePlan.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr int64_t maxThreads = 512;
static constexpr int64_t minWarps = 4;

/// The vectors that one thread can hold of a row.
static int64_t getVectorBudget(const Trace &trace) {
  return std::max<int64_t>(getElementBudget(trace) / trace.getWalk().innerWidth,
                           1);
}

int64_t fuse::getMaxCapacity(const Trace &trace) {
  return maxThreads * getVectorBudget(trace) * trace.getWalk().innerWidth;
}

static bool isShifted(const Trace &trace) {
  return trace.getWalk().rowStart && !trace.getWalk().separatesEdges;
}

/// The vectors that a tile needs to hold all of `axis`, if that is known.
static std::optional<int64_t>
getResidentVectors(const Trace &trace, const TraceAxis &axis,
                   std::optional<int64_t> capacity) {
  if (std::optional<int64_t> vectors = axis.vectors.getConstant())
    return *axis.extent.getConstant() <= getMaxCapacity(trace)
               ? std::optional(std::max<int64_t>(*vectors, 1))
               : std::nullopt;
  if (!capacity)
    return std::nullopt;
  // A row that starts inside a vector may reach into one more.
  return llvm::divideCeil(*capacity, axis.width) + (isShifted(trace) ? 1 : 0);
}

static int64_t getThreadsPerRow(const Trace &trace, int64_t vectors) {
  // That one more vector is not worth twice the threads.
  if (isShifted(trace) && vectors > Chip::warpSize)
    --vectors;
  int64_t budget = getVectorBudget(trace);
  if (vectors <= Chip::warpSize * budget)
    return std::min<int64_t>(llvm::bit_ceil<uint64_t>(vectors), Chip::warpSize);
  return std::clamp<int64_t>(
      llvm::bit_ceil<uint64_t>(llvm::divideCeil(vectors, budget)),
      minWarps * Chip::warpSize, maxThreads);
}

static AxisTile tileEdges(const Trace &trace, const TraceAxis &edges,
                          int64_t threadsPerRow, bool rowIsLooped) {
  const Walk &walk = trace.getWalk();
  // The chunks of a split row take turns, which gives each edge one owner.
  if (rowIsLooped && (walk.pieces || walk.phase == Phase::Partial))
    return {threadsPerRow, /*isLooped=*/true};
  // With a dynamic number of pieces, the host checks that this is enough.
  return {int64_t(
      llvm::alignTo(edges.vectors.getConstant().value_or(1), threadsPerRow))};
}

TilePlan fuse::tileRows(const Trace &trace, std::optional<int64_t> capacity) {
  SmallVector<const TraceAxis *> axes = getTiledAxes(trace);
  int64_t threadsPerRow = 1;
  for (const TraceAxis *axis : axes) {
    std::optional<int64_t> vectors = getResidentVectors(trace, *axis, capacity);
    threadsPerRow =
        std::max(threadsPerRow,
                 vectors ? getThreadsPerRow(trace, *vectors) : maxThreads / 2);
  }

  TilePlan tiling;
  int64_t longest = 1;
  for (const TraceAxis *axis : axes) {
    std::optional<int64_t> vectors = getResidentVectors(trace, *axis, capacity);
    AxisTile &tile = tiling.tiles[axis];
    if (!vectors)
      tile = {threadsPerRow *
                  getVectorsPerStep(trace, trace.getWalk().innerWidth),
              /*isLooped=*/true,
              /*isPeeled=*/trace.getWalk().pieces &&
                  getCheapElementBudget(trace) > 0};
    else if (*vectors < threadsPerRow)
      tile.vectors = llvm::bit_ceil<uint64_t>(*vectors);
    else
      tile.vectors = llvm::alignTo(*vectors, threadsPerRow);
    if (axis->edges)
      tiling.tiles[axis->edges] =
          tileEdges(trace, *axis->edges, threadsPerRow, tile.isLooped);
    longest = std::max(longest, tile.vectors);
  }

  // With one vector of a row to a thread, a second row gives it a second load.
  int64_t threads = std::max(threadsPerRow, minWarps * Chip::warpSize);
  bool takesTwo = longest <= Chip::warpSize && getVectorBudget(trace) > 1;
  int64_t rows = clipTile(trace.getOuterAxis(),
                          threads / threadsPerRow * (takesTwo ? 2 : 1));
  tiling.tiles[&trace.getOuterAxis()] = {rows};
  tiling.warps = clipWarps(rows * threadsPerRow, threads / Chip::warpSize);
  return tiling;
}
