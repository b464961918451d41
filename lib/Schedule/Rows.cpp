//===- Rows.cpp - Reductions along memory ---------------------------------===//
//
// A row stays in registers if it fits, so it is read once however many
// reductions follow one another. Short rows share a warp, and a row of up to
// one warp's registers needs no barrier.
//
//===----------------------------------------------------------------------===//

#include "TilePlan.h"

#include "fuse-mlir/Analysis/TracePressure.h"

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
  return llvm::divideCeil(*capacity, axis.width);
}

static int64_t getRoundThreads(int64_t vectors, int64_t budget) {
  if (vectors <= Chip::warpSize * budget)
    return std::min<int64_t>(llvm::bit_ceil<uint64_t>(vectors), Chip::warpSize);
  return std::clamp<int64_t>(
      llvm::bit_ceil<uint64_t>(llvm::divideCeil(vectors, budget)),
      minWarps * Chip::warpSize, maxThreads);
}

/// Rows such as 768 or 2,304 would leave many of a round number of threads
/// idle. To avoid that, a thread may take half as much again as its budget.
static int64_t getThreadsPerRow(const Trace &trace, int64_t vectors) {
  int64_t budget = getVectorBudget(trace), width = trace.getWalk().innerWidth;
  int64_t best = getRoundThreads(vectors, budget);
  // The least budget may be all that the registers hold.
  if (getElementBudget(trace) > minElementsPerThread)
    budget += budget / 2;
  auto price = [&](int64_t threads) {
    // A thread's addresses and its meetings cost as much as this many elements.
    constexpr int64_t overhead = 8;
    return int64_t(llvm::alignTo(vectors, threads)) * width +
           threads * overhead;
  };
  // Part of a warp reads shorter runs, but still 32 elements.
  int64_t fewest = Chip::warpSize / (vectors % best == 0 ? 1 : width);
  for (int64_t threads = fewest; threads <= maxThreads;
       threads += std::min(threads, Chip::warpSize))
    if (vectors <= threads * budget && price(threads) < price(best))
      best = threads;
  return best;
}

static AxisTile tileLoop(const Trace &trace, int64_t threads) {
  const Walk &walk = trace.getWalk();
  if (trace.reducesInOrder())
    return {.vectors = threads * getVectorBudget(trace),
            .isLooped = true,
            .isPeeled = true};
  return {.vectors = threads * getVectorsPerStep(trace, walk.innerWidth),
          .isLooped = true,
          .isPeeled = walk.pieces && getCheapElementBudget(trace) > 0};
}

static AxisTile tileEdges(const Trace &trace, const TraceAxis &edges,
                          int64_t threadsPerRow, bool rowIsLooped) {
  const Walk &walk = trace.getWalk();
  // The chunks of a split row take turns, which gives each edge one owner.
  if (rowIsLooped && (walk.pieces || walk.phase == Phase::Partial))
    return {.vectors = threadsPerRow, .isLooped = true};
  // With a dynamic number of pieces, the host checks that this is enough.
  return {int64_t(
      llvm::alignTo(edges.vectors.getConstant().value_or(1), threadsPerRow))};
}

/// Threads that keep order meet at a high price. The more rows a tile has, the
/// fewer threads share each, so it takes up to `most` while the chip is full.
static int64_t addRows(const Trace &trace, const Chip &chip, int64_t rows,
                       int64_t most) {
  int64_t all = trace.getOuterAxis().extent.getConstant().value_or(INT64_MAX);
  while (2 * rows <= most && 2 * rows * chip.multiprocessors <= all)
    rows *= 2;
  return rows;
}

TilePlan fuse::tileRows(const Trace &trace, const Chip &chip,
                        std::optional<int64_t> capacity) {
  SmallVector<const TraceAxis *> axes = getTiledAxes(trace);
  // Threads that keep order meet at every step, so they are few, and take many.
  int64_t loopThreads = maxThreads / (trace.reducesInOrder() ? 4 : 2);
  int64_t threadsPerRow = 1;
  for (const TraceAxis *axis : axes) {
    std::optional<int64_t> vectors = getResidentVectors(trace, *axis, capacity);
    threadsPerRow =
        std::max(threadsPerRow,
                 vectors ? getThreadsPerRow(trace, *vectors) : loopThreads);
  }

  TilePlan tiling;
  int64_t longest = 1;
  for (const TraceAxis *axis : axes) {
    std::optional<int64_t> vectors = getResidentVectors(trace, *axis, capacity);
    AxisTile &tile = tiling.tiles[axis];
    if (!vectors)
      tile = tileLoop(trace, threadsPerRow);
    else if (*vectors < threadsPerRow)
      tile.vectors =
          std::min<int64_t>(llvm::bit_ceil<uint64_t>(*vectors), threadsPerRow);
    else
      tile.vectors = llvm::alignTo(*vectors, threadsPerRow);
    if (axis->edges)
      tiling.tiles[axis->edges] =
          tileEdges(trace, *axis->edges, threadsPerRow, tile.isLooped);
    longest = std::max(longest, tile.vectors);
  }

  // With one vector of a row to a thread, a second row gives it a second load.
  int64_t threads = std::max(threadsPerRow, minWarps * Chip::warpSize);
  bool takesTwo = longest <= std::min(threadsPerRow, Chip::warpSize) &&
                  getVectorBudget(trace) > 1;
  int64_t rows = clipTile(trace.getOuterAxis(),
                          threads / threadsPerRow * (takesTwo ? 2 : 1));
  if (trace.reducesInOrder())
    rows = addRows(
        trace, chip, rows,
        std::min(threads * getVectorBudget(trace) / longest, 2 * threads));
  tiling.tiles[&trace.getOuterAxis()] = {rows};
  tiling.warps = clipWarps(rows * threadsPerRow, threads / Chip::warpSize);
  return tiling;
}
