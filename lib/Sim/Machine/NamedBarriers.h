//===- NamedBarriers.h - The sixteen barriers of a block ------------------===//

#ifndef FUSE_SIM_MACHINE_NAMEDBARRIERS_H
#define FUSE_SIM_MACHINE_NAMEDBARRIERS_H

#include "Machine/Warp.h"

#include <deque>

namespace fuse::sim {

/// A `bar` or `barrier` instruction.
struct BarrierOperation {
  enum Mode { Sync, Arrive, CountTrue, AllTrue, AnyTrue };

  Mode mode = Sync;
  /// `bar`, or `.aligned`.
  bool isAligned = false;
  Register id;
  /// Without one, the barrier waits for all warps that have not exited.
  std::optional<Register> threadCount;
  /// For the three reductions.
  Register result, vote;
};

class NamedBarriers {
public:
  explicit NamedBarriers(Block &block) : block(block) {}

  void reset();
  void arrive(Warp &warp, LaneMask lanes, const BarrierOperation &operation);
  /// Threads that exit no longer hold a barrier up.
  void noteExit(Warp &warp);
  /// A line for each barrier that is waiting for threads.
  std::string describeWaits() const;

private:
  static constexpr unsigned barrierCount = 16;

  struct Arrival {
    Warp *warp;
    LaneMask lanes;
    const BarrierOperation *operation;
    Party party;
    unsigned id, threadCount;
  };
  struct Barrier {
    std::vector<Arrival> arrivals;
    unsigned warpCount = 0, voters = 0, votes = 0;
    Clock clock;
  };

  void admitIfWhole(Warp &warp);
  void admit(const Arrival &arrival);
  void completeIfFull(Barrier &barrier);
  [[noreturn]] void reportMismatch(const Arrival &first,
                                   const Arrival &second) const;

  Block &block;
  std::array<Barrier, barrierCount> barriers;
  /// By warp: the parts that wait for the rest of their warp.
  std::vector<std::vector<Arrival>> partial;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_NAMEDBARRIERS_H
