//===- Serial.cpp - Reductions that each thread makes alone ---------------===//
//
// Short columns, or very many, leave threads nothing to share. If a kernel also
// has results down its columns, the rows are an axis of the tile, so that each
// total is computed once for all of them.
//
//===----------------------------------------------------------------------===//

#include "TilePlan.h"

using namespace mlir;
using namespace mlir::fuse;

/// Whether `index` takes the position on `axis` apart.
static bool splitsPosition(IndexExpr index, const TraceAxis &axis) {
  return index && llvm::any_of(index.getTerms(), [&](const IndexTerm &term) {
           return llvm::any_of(term.atoms, [&](const IndexAtom *atom) {
             return atom->source == axis.vector;
           });
         });
}

bool fuse::hasCheapWindow(const Trace &trace) {
  // All loads of a step are made first, and wait in registers.
  constexpr int64_t mostNodes = 64, mostLoads = 3;
  // Such a reduction is never unrolled, and would stop sharing its loads.
  if (trace.reducesInOrder())
    return false;
  int64_t nodes = 0, loads = 0;
  bool hasWindow = false;
  for (TraceNode *node : trace.getLiveNodes()) {
    const TraceAxis *reduced = node->getReducedAxis();
    const TraceAxis *axis = trace.getTiledAxis(*node);
    // Loops in loops would multiply their copies.
    if ((reduced && reduced->role == TraceAxis::Role::Serial) ||
        (axis && node->mayBranch()))
      return false;
    if (!axis)
      continue;
    ++nodes;
    loads += node->isLoad();
    hasWindow |= splitsPosition(trace.getExpr(node), *axis);
  }
  return hasWindow && nodes <= mostNodes && loads <= mostLoads;
}

/// A thread's narrow columns lie in one batch, and share each row's address.
static TilePlan tileBatch(const Trace &trace, const Chip &chip,
                          int64_t mostVectors) {
  constexpr int64_t columnsPerThread = 8, maxWarps = 4;
  constexpr int64_t enoughTiles = 8, blocksPerMultiprocessor = 32;
  const TraceAxis &outer = trace.getOuterAxis();
  int64_t line =
      Chip::warpSize *
      std::clamp<int64_t>(columnsPerThread / outer.width, 1, mostVectors);
  // Larger blocks pay once there are too many small ones to be resident, and if
  // the last, which has masks, is still a small part of a batch.
  int64_t lines =
      llvm::divideCeil(outer.vectors.getConstant().value_or(1), line);
  int64_t batches = trace.getWalk().batchExtent.getConstant().value_or(1);
  int64_t warps = llvm::bit_floor<uint64_t>(std::clamp<int64_t>(
      std::min(lines / enoughTiles,
               lines * batches /
                   (blocksPerMultiprocessor * chip.multiprocessors)),
      1, maxWarps));
  return {warps, {{&outer, {.vectors = warps * line, .isPeeled = true}}}};
}

TilePlan fuse::tileSerial(const Trace &trace, const Chip &chip) {
  bool isBatched = bool(trace.getWalk().batchExtent);
  int64_t budget = getRowBudget(trace, /*isNarrow=*/isBatched);
  std::optional<int64_t> rows = findLongestAxis(trace);
  bool areHeld = rows && *rows <= budget;
  int64_t mostVectors =
      llvm::bit_floor<uint64_t>(areHeld ? budget / *rows : budget);

  TilePlan tiling = isBatched ? tileBatch(trace, chip, mostVectors)
                              : tileFlat(trace, chip, mostVectors);
  // Steps of one row need no masks, and ptxas unrolls them.
  for (const TraceAxis *axis : getTiledAxes(trace))
    tiling.tiles[axis] = {
        .vectors =
            areHeld ? std::max<int64_t>(*axis->vectors.getConstant(), 1) : 1,
        .isLooped = !areHeld};
  return tiling;
}
