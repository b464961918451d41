//===- Block.h - Schedules the warps of one thread block ------------------===//

#ifndef FUSE_SIM_MACHINE_BLOCK_H
#define FUSE_SIM_MACHINE_BLOCK_H

#include "Machine/MBarriers.h"
#include "Machine/NamedBarriers.h"
#include "Machine/Warpgroup.h"

namespace fuse::sim {

class BlockQueue;
class GridLedger;
class RaceChecker;

/// The state of a running block. A host thread reuses one for all its blocks.
class Block {
public:
  Block(const Launch &launch, BlockQueue &queue, GridLedger &ledger);
  ~Block();

  /// Runs the block that is at \p position in the launch order.
  void run(uint64_t position);

  /// Returns once every earlier block has ended (see BlockQueue.h).
  void awaitTurn();
  void noteExit(Warp &warp);

  /// Accounts for the host memory that describes an asynchronous operation, so
  /// that a kernel which never waits cannot use it all up.
  void noteIssue(Party issuer, size_t bytes);
  void noteCompletion(size_t bytes) { bytesInFlight -= bytes; }
  /// Whether to count sectors and wavefronts, which takes time.
  bool countsTraffic() const { return !launch.options.reportPath.empty(); }

  const Launch &launch;
  /// The block's place in the grid, linear and as %ctaid.
  uint64_t index = 0;
  Dim3 coordinates;
  std::deque<Warp> warps;
  unsigned liveWarps = 0;
  /// The instructions that the block has executed, which is its only clock.
  uint64_t steps = 0;

  Region sharedMemory;
  NamedBarriers barriers{*this};
  MBarriers mbarriers;
  /// Counts the instructions that changed an mbarrier: a sign of progress.
  uint64_t mbarrierChanges = 0;
  std::vector<Warpgroup> warpgroups;
  /// What `setmaxnreg` has released, in registers per thread of one warp.
  unsigned spareRegisters = 0;
  /// Null without FUSE_SIM_CHECK.
  std::unique_ptr<RaceChecker> races;
  /// Summed over all the blocks that this object has run.
  Counters counters;

private:
  enum class Round { Progressed, OnlyPolled, NothingRan };

  void reset();
  void finish();
  Round runRound();
  uint64_t nextRandom();
  uint64_t hashState() const;
  [[noreturn]] void reportDeadlock() const;
  [[noreturn]] void reportBudget(const Warp &warp) const;

  BlockQueue &queue;
  uint64_t position = 0;
  bool hasTurn = false;
  size_t bytesInFlight = 0;
  Storage sharedStorage;
  std::vector<Warp *> schedule;
  uint64_t randomState = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_BLOCK_H
