//===- Columns.cpp - Reductions across memory -----------------------------===//
//
// Lanes lie along the outer axis, where memory is contiguous. The remaining
// threads divide the reduced axis, and meet once at the end.
//
//===----------------------------------------------------------------------===//

#include "TilePlan.h"

using namespace mlir;
using namespace mlir::fuse;

TilePlan fuse::tileColumns(const Trace &trace, const Chip &chip) {
  constexpr int64_t warps = 8;
  const TraceAxis &outer = trace.getOuterAxis();
  // Eight wide vectors are a whole cache line. A warp's worth needs no
  // shuffles, but leaves a quarter of the blocks.
  bool fillsChip = trace.getModel().estimate(outer.vectors) >=
                   double(Chip::warpSize * 2 * chip.multiprocessors);
  int64_t columns = clipTile(
      outer, fillsChip ? Chip::warpSize
                       : std::max<int64_t>(Chip::warpSize / outer.width, 8));
  int64_t rowsAtOnce = warps * Chip::warpSize / columns;
  int64_t budget = std::max<int64_t>(getElementBudget(trace) / outer.width, 1);

  TilePlan tiling;
  tiling.tiles[&outer] = {columns};
  int64_t longest = 1;
  for (const TraceAxis *axis : getTiledAxes(trace)) {
    std::optional<int64_t> rows = axis->vectors.getConstant();
    AxisTile &tile = tiling.tiles[axis];
    if (!rows || *rows > rowsAtOnce * budget)
      tile = {rowsAtOnce * getVectorsPerStep(trace, outer.width),
              /*isLooped=*/true};
    else if (*rows < rowsAtOnce)
      tile.vectors = clipTile(*axis, rowsAtOnce);
    else
      tile.vectors = llvm::alignTo(*rows, rowsAtOnce);
    longest = std::max(longest, tile.vectors);
  }
  tiling.warps = clipWarps(columns * longest, warps);
  return tiling;
}
