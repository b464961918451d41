//===- Columns.cpp - Reductions across memory -----------------------------===//
//
// Lanes lie along the outer axis, where memory is contiguous. The remaining
// threads divide the reduced axis, and meet once at the end.
//
//===----------------------------------------------------------------------===//

#include "TilePlan.h"

using namespace mlir;
using namespace mlir::fuse;

static constexpr int64_t maxWarps = 8;

namespace {
/// How a thread block's threads lie over columns and rows.
struct Spread {
  int64_t vectors, rows;
};
} // namespace

static Spread spreadThreads(const Trace &trace, const Chip &chip,
                            bool isNarrow) {
  const TraceAxis &outer = trace.getOuterAxis();
  // Eight wide vectors are a whole cache line. A warp's worth needs no
  // shuffles, but leaves a quarter of the blocks.
  auto fillsChip = [&](int64_t width) {
    return trace.getModel().estimate(outer.extent) >=
           double(width * Chip::warpSize * 2 * chip.multiprocessors);
  };
  // The classes of a strip share a column already.
  if (trace.getWalk().strips) {
    int64_t sharers = fillsChip(outer.width) ? maxWarps : 2 * maxWarps;
    return {Strips::countTileVectors(outer.width),
            std::max<int64_t>(sharers / outer.width, 1)};
  }
  // With fewer columns than wide vectors give it, a thread needs more rows.
  if (isNarrow && outer.width < 4 && fillsChip(4))
    return {Chip::warpSize, 2 * outer.width};
  int64_t vectors =
      clipTile(outer, fillsChip(outer.width)
                          ? Chip::warpSize
                          : std::max<int64_t>(Chip::warpSize / outer.width, 8));
  return {vectors, maxWarps * Chip::warpSize / vectors};
}

/// Threads that meet pay for each other's totals, so a static column gets just
/// as many as it takes to hold it, with `rowsPerThread` each.
static Spread fitSharers(const Trace &trace, Spread spread,
                         int64_t rowsPerThread) {
  std::optional<int64_t> rows = findLongestAxis(trace);
  // Twice the threads are better than reading a column twice, unless dynamic
  // addresses leave them short of registers.
  bool mayDouble =
      readsAgain(trace) && trace.getOuterAxis().extent.getConstant();
  int64_t most = spread.rows * (mayDouble ? 2 : 1);
  if (!rows || *rows > most * rowsPerThread)
    return spread;
  auto sharers =
      int64_t(llvm::PowerOf2Ceil(llvm::divideCeil(*rows, rowsPerThread)));
  int64_t warps = spread.vectors < Chip::warpSize ? 1 : maxWarps / 2;
  int64_t vectors =
      clipTile(trace.getOuterAxis(), warps * Chip::warpSize / sharers);
  return {std::max(spread.vectors, vectors), sharers};
}

static AxisTile tileLoop(const Trace &trace, const TraceAxis &axis,
                         int64_t sharers, bool isNarrow) {
  int64_t width = trace.getOuterAxis().width;
  int64_t step = getVectorsPerStep(trace, width);
  if (!isNarrow)
    return {.vectors = sharers * step,
            .isLooped = true,
            .isPeeled = axis.hasClasses && getCheapElementBudget(trace) > 0};
  // Narrow loads need to be more. A dynamic column may be short, and a static
  // one is cut into even steps.
  if (std::optional<int64_t> rows = axis.vectors.getConstant()) {
    int64_t steps =
        llvm::divideCeilSigned(*rows, sharers * getRowBudget(trace, isNarrow));
    step = llvm::divideCeilSigned(*rows, sharers * steps);
  } else {
    step = std::max(step, getCheapElementBudget(trace) / width / 8);
  }
  return {.vectors = sharers * step,
          .isLooped = true,
          .isPeeled = true,
          .totals = sharers};
}

/// Meeting in order costs as much as dozens of rows, so few threads share a
/// column, and each takes a stretch of it.
static TilePlan tileStretches(const Trace &trace, Spread spread) {
  constexpr int64_t fewestRows = 16, columnsPerThread = 4;
  constexpr int64_t dynamicSharers = 8, maxStep = 4;
  const TraceAxis &outer = trace.getOuterAxis();
  std::optional<int64_t> longest = findLongestAxis(trace);
  int64_t sharers = std::clamp<int64_t>(
      longest ? llvm::bit_floor<uint64_t>(*longest / fewestRows)
              : dynamicSharers,
      1, spread.rows);
  int64_t lanes =
      clipTile(outer, std::max(spread.vectors, Chip::warpSize / sharers));
  // Narrow columns share each row's address and mask, as a vector's lanes do.
  int64_t vectors = clipTile(
      outer, lanes * std::max<int64_t>(columnsPerThread / outer.width, 1));
  TilePlan tiling{clipWarps(lanes * sharers, maxWarps), {{&outer, {vectors}}}};
  int64_t budget = std::max<int64_t>(
      getRowBudget(trace, /*isNarrow=*/false) * lanes / vectors, 1);
  for (const TraceAxis *axis : getTiledAxes(trace)) {
    // A single row has no coordinate, by which its copies could be masked.
    if (axis->vectors.is(1)) {
      tiling.tiles[axis] = {.vectors = 1};
      continue;
    }
    int64_t rows = llvm::divideCeil(
        axis->vectors.getConstant().value_or(INT64_MAX), sharers);
    bool isHeld = readsAgain(trace) && rows <= budget;
    tiling.tiles[axis] = {
        .vectors = sharers * std::max<int64_t>(
                                 isHeld ? rows : std::min(budget, maxStep), 1),
        .isLooped = !isHeld,
        .totals = sharers};
  }
  return tiling;
}

TilePlan fuse::tileColumns(const Trace &trace, const Chip &chip) {
  const TraceAxis &outer = trace.getOuterAxis();
  bool isNarrow = !trace.getWalk().strips &&
                  trace.getWalk().phase != Phase::Combine &&
                  !trace.reducesInOrder() && findNarrowWidth(trace);
  int64_t budget = getRowBudget(trace, isNarrow);
  Spread spread = spreadThreads(trace, chip, isNarrow);
  if (trace.reducesInOrder()) {
    // Rows under a sector long have to be read together with their neighbours.
    constexpr int64_t fewestColumns = 8, mostRows = 8;
    if (outer.extent.getConstant().value_or(INT64_MAX) >= fewestColumns)
      return tileStretches(trace, spread);
    budget = std::min(budget, mostRows);
  } else if (!trace.getWalk().strips) {
    spread = fitSharers(trace, spread, budget);
  }

  TilePlan tiling;
  bool loops = false;
  int64_t longest = 1;
  for (const TraceAxis *axis : getTiledAxes(trace)) {
    std::optional<int64_t> rows = axis->vectors.getConstant();
    AxisTile &tile = tiling.tiles[axis];
    if (!rows || *rows > spread.rows * budget)
      tile = tileLoop(trace, *axis, spread.rows, isNarrow);
    else if (*rows < spread.rows)
      tile.vectors = clipTile(*axis, spread.rows);
    else
      tile.vectors = llvm::alignTo(*rows, spread.rows);
    loops |= tile.isLooped;
    longest = std::max(longest, tile.vectors);
  }
  tiling.tiles[&outer] = {.vectors = spread.vectors,
                          .isPeeled = isNarrow && loops};
  tiling.warps =
      clipWarps(spread.vectors * std::min(longest, spread.rows), 2 * maxWarps);
  return tiling;
}
