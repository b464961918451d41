//===- RaceChecker.h - Reports one block's races --------------------------===//

#ifndef FUSE_SIM_MACHINE_RACECHECKER_H
#define FUSE_SIM_MACHINE_RACECHECKER_H

#include "Check/GridLedger.h"
#include "Machine/Warp.h"

namespace fuse::sim {

class RaceChecker {
public:
  RaceChecker(const Launch &launch, GridLedger &ledger)
      : launch(launch), ledger(ledger) {}

  void reset(unsigned warpCount);
  /// Ignores all but shared and global memory.
  void record(const Access &access);
  /// Checks the block against those before it, which must all have ended.
  void finish(uint64_t block);

  /// `bar.warp.sync`.
  void synchronize(const Warp &warp, LaneMask lanes);
  /// A barrier that waits for a thread to exit is ordered after it.
  void noteExit(const Warp &warp, LaneMask lanes);
  const Clock &exitedThreads() const { return exited; }

  /// After a fence or with `.release`, a thread's atomic writes publish its
  /// past to any thread that reads them atomically.
  void noteFence(const Warp &warp, LaneMask lanes);
  void passMessage(const Access &access, bool reads);

  ThreadOrder order;

private:
  [[noreturn]] void report(const Conflict &earlier, AccessKind kind,
                           Party party) const;

  const Launch &launch;
  GridLedger &ledger;
  AccessHistory shared{order}, global{order};
  Clock exited;
  std::vector<LaneMask> fencedLanes;
  std::map<uint64_t, Clock> messages;
  bool hasReleased = false, hasAcquired = false;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_RACECHECKER_H
