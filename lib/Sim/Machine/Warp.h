//===- Warp.h - Runs the instructions of 32 threads -----------------------===//

#ifndef FUSE_SIM_MACHINE_WARP_H
#define FUSE_SIM_MACHINE_WARP_H

#include "Machine/CopyGroups.h"
#include "Machine/Launch.h"
#include "Machine/Paths.h"

namespace fuse::sim {

class Block;
class RegisterChecker;
class Warpgroup;

/// A call that has not returned.
struct Frame {
  const Routine *callee;
  /// Where the caller wants the results.
  const std::vector<Slot> *results;
  uint32_t returnPc;
  /// The size of local memory before the call.
  uint32_t callerEnd;
  uint32_t base;
  /// The callee's registers and their twins, if it was already running.
  std::vector<uint64_t> saved;
};

struct ThreadStack {
  Storage local;
  std::vector<Frame> frames;
};

class Warp {
public:
  Warp(Block &block, unsigned index);
  ~Warp();

  /// Prepares for the block's next run.
  void reset();
  /// Executes up to \p fuel instructions and returns how many it did.
  uint32_t run(uint32_t fuel);

  // For instructions, about the one that is running.

  unsigned thread(unsigned lane) const { return index * warpSize + lane; }
  size_t rowCount() const { return rows.size(); }
  Warpgroup &warpgroup() const;
  Party party(unsigned lane) const;
  [[noreturn]] void fault(CUresult code, unsigned lane,
                          std::string_view summary) const;
  /// The value of \p reg, which must be the same in all \p lanes.
  uint64_t uniformValue(Register reg, LaneMask lanes,
                        std::string_view what) const;
  /// Reports if \p reg depends on uninitialised state in any of \p lanes.
  void requireDefined(Register reg, LaneMask lanes, std::string_view use) const;
  /// Sets a result that is known to be defined, later than the instruction.
  void setDefined(Register reg, unsigned lane, uint64_t value) const;

  void exit(LaneMask lanes);
  void suspend(LaneMask lanes) { paths.park(lanes, Path::Suspended, pc + 1); }
  void resume(LaneMask lanes) { paths.wake(Path::Suspended, lanes); }
  /// `bar.warp.sync`, whose members may be at different instructions.
  void synchronize(LaneMask lanes, Register members);
  /// Leaves the instruction undone, to run again when the lanes are woken.
  void retryLater(LaneMask lanes);
  /// Notes a read that may be part of a spin loop.
  void notePoll() { hasPolled = true; }
  /// Notes an mbarrier poll, and lets others run if it \p failed in any lane.
  void noteMBarrierPoll(LaneMask lanes, LaneMask failed);

  /// Whether the last run() did nothing but wait for an mbarrier.
  bool isStalled() const { return stalled; }
  /// The threads that wait, and where.
  std::vector<Witness> describeWaits() const;
  uint64_t hashState() const;

  Block &block;
  const unsigned index;
  /// Without FUSE_SIM_CHECK the twins are the registers themselves.
  RegisterFile registers, twins;
  Paths paths;
  uint32_t pc = 0;
  Lanes<ThreadStack> stacks;
  WarpCopies copies;
  Lanes<BulkStores> bulkStores;
  /// The registers that `setmaxnreg` lets each thread have; 0 if unknown.
  unsigned registerBudget = 0;
  /// Null without FUSE_SIM_CHECK.
  std::unique_ptr<RegisterChecker> checker;

private:
  void releaseSyncingLanes();
  ThreadIdentity identify(unsigned lane) const;
  void setSpecialRegisters();
  void step(const Instruction &instruction);
  LaneMask collectMembers(Register reg, LaneMask lanes) const;
  bool hasGathered(const Instruction &instruction, LaneMask lanes);

  const Kernel &kernel;
  /// Aligned, so that no vector load of the host spans two cache lines.
  struct alignas(64) Row {
    Lanes<uint32_t> words;
  };
  std::vector<Row> rows, twinRows;
  /// The values of the special registers, most of which outlast a block.
  std::vector<Lanes<uint32_t>> specialRows;

  /// The lanes in `bar.warp.sync`, and for which lanes each waits.
  LaneMask syncingLanes = 0;
  Lanes<LaneMask> syncMembers;

  /// Instructions since run() began.
  uint32_t steps = 0;
  bool hasPolled = false, stalled = false;
  static constexpr uint32_t noPoll = UINT32_MAX;
  /// The mbarrier poll that failed last, if none has succeeded since.
  uint32_t failedPoll = noPoll;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_WARP_H
