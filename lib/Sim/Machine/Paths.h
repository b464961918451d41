//===- Paths.h - The diverged parts of a warp -----------------------------===//
//
// Lanes at the same instruction form a path. The ready path of lowest rank runs
// (see Convergence.h), and paths that meet merge. A path that waits lets the
// others run, which gives the forward progress that sm_70 introduced.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_PATHS_H
#define FUSE_SIM_MACHINE_PATHS_H

#include "Program/Instruction.h"

#include <span>

namespace fuse::sim {

struct Path {
  enum State : uint8_t {
    Ready,
    /// Is polling, and runs again once no other path is ready.
    Yielded,
    /// Will try the instruction at `pc` again.
    Retrying,
    /// Waits in the instruction before `pc` until it is resumed.
    Suspended,
  };

  uint32_t pc = 0;
  LaneMask lanes = 0;
  uint32_t callDepth = 0;
  State state = Ready;
};

class Paths {
public:
  void reset(LaneMask lanes);

  /// Makes the next path current. Returns false if none is ready.
  bool select(std::span<const Instruction> code);
  /// Whether the current path may go on to \p next without a new selection.
  bool mayContinue(const Instruction &next) const {
    return next.rank < stopRank;
  }

  // These act on some lanes of the current path.

  void jump(LaneMask lanes, uint32_t pc, int depthChange = 0);
  void park(LaneMask lanes, Path::State state, uint32_t pc);
  void exit(LaneMask lanes);

  /// Readies the paths that are in \p state and have any of \p lanes.
  void wake(Path::State state, LaneMask lanes = allLanes);
  /// Readies the polling paths, unless another path has yet to get its turn.
  void wakeYieldedIfIdle();

  LaneMask liveLanes() const { return live; }
  bool canRun() const;
  /// Those other than the current one.
  const std::vector<Path> &parked() const { return others; }

  Path current;

private:
  void splitOff(Path part);

  std::vector<Path> others;
  LaneMask live = 0;
  uint32_t stopRank = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_PATHS_H
