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

bool fuse::hasCheapWindow(const Trace &trace) {
  // Loops in loops would multiply their copies, and a reduction that keeps its
  // order is never unrolled, so it would stop sharing its loads.
  auto isLoop = [](TraceNode *node) {
    const TraceAxis *axis = node->getReducedAxis();
    return axis && axis->role == TraceAxis::Role::Serial;
  };
  if (trace.reducesInOrder() || llvm::any_of(trace.getLiveNodes(), isLoop))
    return false;

  auto terms =
      llvm::filter_to_vector(trace.getLiveNodes(), [&](TraceNode *node) {
        return trace.getTiledAxis(*node);
      });
  auto splitsPosition = [&](TraceNode *node) {
    IndexExpr index = trace.getExpr(node);
    return index && index.findAtom([&](const IndexAtom *atom) {
      return atom->source == trace.getTiledAxis(*node)->vector;
    });
  };
  // All loads of a step are made first, and wait in registers.
  constexpr int64_t mostNodes = 64, mostLoads = 3;
  return std::ssize(terms) <= mostNodes &&
         llvm::count_if(terms, std::mem_fn(&TraceNode::isLoad)) <= mostLoads &&
         llvm::none_of(terms, std::mem_fn(&TraceNode::mayBranch)) &&
         llvm::any_of(terms, splitsPosition);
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
  if (trace.getWalk().stack)
    mostVectors = 1;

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
