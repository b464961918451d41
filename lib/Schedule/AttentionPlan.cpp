//===- AttentionPlan.cpp - The tiles of attention -------------------------===//

#include "ProductPlanner.h"

#include "fuse-mlir/Analysis/Softmax.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
class AttentionPlanner : ProductPlanner {
public:
  using ProductPlanner::ProductPlanner;
  void run();

private:
  void tileOneRow();
  void tileChained();
  void tileStaged();
  void setTile(int64_t height, int64_t depth, int64_t warps);
  void chooseChunks();

  int64_t head = 0;
  bool isCopied = false;
};
} // namespace

void AttentionPlanner::setTile(int64_t height, int64_t depth, int64_t warps) {
  plan.tile = {height, plan.tile.columns, depth, warps};
  setTiles();
  fuse::setTile(plan.factors[Queries], height, head, 1);
  fuse::setTile(plan.factors[Keys], head, depth, 1);
}

/// Memory is the limit, so the keys are spread over all threads.
void AttentionPlanner::tileOneRow() {
  constexpr int64_t tileBytes = 16 << 10;
  int64_t rowBytes =
      std::max(head * getStorageBytes(plan.kernel.scores->rhs.type),
               plan.tile.columns * getStorageBytes(result.rhs.type));
  constexpr int64_t maxDepth = 128;
  setTile(1,
          std::min<int64_t>(llvm::bit_floor(uint64_t(tileBytes / rowBytes)),
                            maxDepth),
          /*warps=*/8);
  chooseStages(plan.getStageBytes(),
               chip.getMaxSharedBytesPerBlock() - spareBytes, 3);
}

/// Each warp has sixteen rows to itself, so the softmax needs no barrier and
/// its weights are already where the second product wants them.
void AttentionPlanner::tileChained() {
  tryWarpgroups();
  bool isWide = head + plan.tile.columns > 256;
  int64_t depth =
      (isWide || !isCopied ? 32 : 64) * (plan.usesWarpgroups ? 2 : 1);
  bool fillsChip =
      batch * std::ceil(rows / 128) >= double(chip.multiprocessors);
  int64_t height = fillsChip && rows > 64 ? 128 : 64;
  while (isCopied && height > minSide && double(height) >= 2 * rows)
    height /= 2;
  setTile(height, depth, height / minSide);
  if (plan.usesWarpgroups)
    chooseTmaStores(chip.getMaxSharedBytesPerBlock() - spareBytes -
                    plan.factors[Queries].getTileBytes() -
                    plan.stages * plan.getStageBytes());
}

/// All four factors pass through shared memory, which limits the tile.
void AttentionPlanner::tileStaged() {
  int64_t height = 64;
  while (height > minSide && double(height) >= 2 * rows)
    height /= 2;
  int64_t depth = head + plan.tile.columns > 128 ? 32 : 64;
  for (;; (height > depth ? height : depth) /= 2) {
    constexpr int64_t bytesPerWarp = 64 * 4 * Chip::warpSize;
    int64_t sums =
        height * plan.tile.columns * getStorageBytes(result.accumulator);
    setTile(height, depth, sums > 4 * bytesPerWarp || !isCopied ? 8 : 4);
    int64_t taken = plan.factors[Queries].getTileBytes() +
                    plan.factors[Lhs].getTileBytes() +
                    plan.stages * plan.getStageBytes();
    if (taken + spareBytes <= chip.getMaxSharedBytesPerBlock() ||
        std::max(height, depth) == minSide)
      return;
  }
}

/// Decoding has few queries and many keys, so only the keys can fill the chip.
void AttentionPlanner::chooseChunks() {
  constexpr double maxRows = 32;
  constexpr int64_t minKeys = 4097;
  constexpr double maxChunks = 16;
  double blocks = batch * std::ceil(rows / double(plan.tile.rows)) *
                  std::ceil(model.estimate(result.getColumns()) /
                            double(plan.tile.columns));
  auto chunks =
      int64_t(std::min(double(chip.multiprocessors) / blocks, maxChunks));
  if (!limits.maySplit || rows > maxRows || chunks < 2 ||
      result.getDepth().getConstant().value_or(minKeys) < minKeys)
    return;
  plan.chunks = chunks;
  plan.phase = Phase::Partial;
  plan.minDepth = minKeys;
}

void AttentionPlanner::run() {
  const Contraction &scores = *plan.kernel.scores;
  head = int64_t(llvm::alignTo(
      *scores.getDepth().getConstant(),
      std::max(minSide, minDepthBytes / getStorageBytes(scores.lhs.type))));
  plan.tile.columns = int64_t(
      llvm::alignTo(std::min({result.getColumns().getConstant().value_or(128),
                              maxHeadSize, maxHeadBytes / bytes}),
                    minSide));
  plan.statistics =
      matchSoftmax(*plan.factors[Lhs].trace)->drops.empty() ? 2 : 3;
  isCopied =
      plan.factors[Keys].getCopiedLoad() && plan.factors[Rhs].getCopiedLoad();
  if (plan.hasOneRow())
    tileOneRow();
  else if (plan.chainsProducts())
    tileChained();
  else
    tileStaged();
  chooseChunks();
}

void fuse::planAttention(ProductPlan &plan, const Chip &chip,
                         ProductLimits limits) {
  AttentionPlanner(plan, chip, limits).run();
}
