//===- Columns.cpp - Reductions across memory -----------------------------===//
//
// Lanes lie along the outer axis, where memory is contiguous. The remaining
// threads divide the reduced axis, and meet once at the end.
//
//===----------------------------------------------------------------------===//

#include "TilePlan.h"

#include "fuse-mlir/Analysis/TraceCost.h"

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
  if (trace.getWalk().strips)
    columns = Strips::countTileVectors(outer.width);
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

/// The access that moves the most bytes among those that run along rows.
static const TraceNode *findLargestAccess(const Trace &trace) {
  const TraceNode *largest = nullptr;
  double most = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    const auto *access = node->as<traced::Access>();
    if (!access || !trace.getTiledAxis(*node) || trace.hasData(access->address))
      continue;
    double bytes = countPoints(trace, *node) * getStorageBytes(access->element);
    if (bytes > most &&
        measureStride(trace, *node, trace.getOuterAxis()) == 1) {
      largest = node;
      most = bytes;
    }
  }
  return largest;
}

SmallVector<Strips, 1> fuse::findStrips(KernelModel &model, const Walk &base,
                                        int64_t width) {
  Trace trace(model, base);
  // Neighbours read each other's columns, and finish too few for a second pass.
  if (width == 1 || !model.getMemory().updates.empty() || !isSplittable(trace))
    return {};
  const TraceNode *largest = findLargestAccess(trace);
  if (!largest)
    return {};
  const TraceAxis &rows = *trace.getTiledAxis(*largest);
  const auto &access = *largest->as<traced::Access>();
  IndexAlgebra &algebra = model.getAlgebra();
  IndexExpr zero = algebra.constant(0), one = algebra.constant(1);
  auto getAddress = [&](IndexExpr column, IndexExpr row) {
    return model.getBuffers()[access.buffer].offset +
           access.address.substitute([&](const IndexAtom *symbol) {
             if (symbol == trace.getOuterAxis().vector.getAtom())
               return column;
             if (symbol == rows.vector.getAtom())
               return row;
             return model.getSource(symbol) ? IndexExpr() : zero;
           });
  };
  IndexExpr start = getAddress(zero, zero);
  IndexExpr rowStride = getAddress(zero, one) - start;

  // A row is any number of the fastest outer dimensions that are contiguous.
  const Root &root = base.roots.front();
  IndexList sizes = llvm::map_to_vector<4>(root.outer, [&](unsigned dim) {
    return model.getExtents(root.block)[dim];
  });
  SmallVector<Strips, 1> found;
  for (size_t slow : llvm::seq(sizes.size())) {
    IndexExpr batchExtent = algebra.product(ArrayRef(sizes).take_front(slow));
    IndexExpr length = algebra.product(ArrayRef(sizes).drop_front(slow));
    IndexExpr column = algebra.coordinate(IndexAlgebra::ProbeTag, length);
    IndexExpr batchStride =
        batchExtent.is(1) ? zero : getAddress(length, zero) - start;
    bool isAligned = start.isMultipleOf(width) &&
                     batchStride.isMultipleOf(width) &&
                     rowStride.isMultipleOf(width);
    if (!isAligned && getAddress(column, zero) == start + column)
      found.push_back({batchExtent, length, start, batchStride, rowStride});
  }
  return found;
}
