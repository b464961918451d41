//===- MBarriers.h - The mbarriers of a block -----------------------------===//
//
// Copies that report to an mbarrier are performed only when a thread polls it
// and nothing else holds the phase up, so none lands before a wait covers it.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_MBARRIERS_H
#define FUSE_SIM_MACHINE_MBARRIERS_H

#include "Machine/BulkCopy.h"

#include <deque>
#include <map>
#include <string>

namespace fuse::sim {

class Warp;

class MBarrier {
public:
  static constexpr uint32_t maxCount = (1 << 20) - 1;

  /// An instruction as one thread executes it.
  struct Caller {
    Warp &warp;
    unsigned lane;
  };

  MBarrier(uint32_t count, Party creator)
      : expected(count), pending(count), creator(creator) {}

  /// Returns the state before the arrival: the phase, and above it the count.
  uint64_t arrive(Caller caller, uint32_t count, bool drops);
  /// `expect_tx`, or with a negative number `complete_tx`.
  void expectBytes(Caller caller, int64_t bytes);
  void addLoad(BulkCopy copy) { loads.push_back(std::move(copy)); }
  /// `cp.async.mbarrier.arrive`.
  void arriveAfterCopies(Caller caller, bool isCounted);
  /// Whether the latest phase of this parity is over.
  bool poll(Block &block, unsigned parity);

  /// All that happened before the phases that are over.
  const Clock &pastPhases() const { return completedClock; }
  /// Reports a load that nobody waited for.
  void requireIdle(const Block &block, std::string_view when) const;
  std::string describe() const;

  uint32_t phase = 0;

private:
  struct DeferredArrival {
    Caller caller;
    Party party;
    uint64_t mark;
  };

  void countDown(Caller caller, Party party, uint32_t count);
  void endPhaseIfDone();
  void landOne(Block &block);

  uint32_t expected, pending;
  int64_t pendingBytes = 0;
  std::deque<BulkCopy> loads;
  std::deque<DeferredArrival> deferred;
  bool hasFailedOnce = false;
  Party creator;
  Clock currentClock, completedClock;
  std::optional<unsigned> agent;
};

class MBarriers {
public:
  void reset() { barriers.clear(); }

  // These take a generic address, and check it.

  void initialize(MBarrier::Caller caller, uint64_t address, uint32_t count);
  void invalidate(MBarrier::Caller caller, uint64_t address);
  MBarrier &find(MBarrier::Caller caller, uint64_t address);

  void requireIdle(const Block &block) const;
  /// A line for each mbarrier.
  std::string describe() const;

private:
  std::map<uint64_t, MBarrier> barriers;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_MBARRIERS_H
