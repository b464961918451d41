//===- RegisterChecker.h - Checks how a warp uses its registers -----------===//
//
// Runs each instruction on the twin registers too, to find uses of
// uninitialised values (see Storage.h), and guards the accumulators that a
// wgmma has in flight.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_REGISTERCHECKER_H
#define FUSE_SIM_MACHINE_REGISTERCHECKER_H

#include "Machine/Warp.h"

#include <unordered_map>

namespace fuse::sim {

class RegisterChecker {
public:
  explicit RegisterChecker(Warp &warp) : warp(warp) {}

  void reset();
  /// Runs \p instruction for those of the \p active lanes that pass its guard.
  void run(const Instruction &instruction, LaneMask active);
  void requireDefined(Register reg, LaneMask lanes, std::string_view use) const;

  /// Marks accumulators as in use until the operation of \p issuer completes.
  void hold(std::span<const Register> accumulators, Party issuer);
  void release(std::span<const Register> accumulators, Party issuer);

private:
  struct Hold {
    unsigned count = 0;
    uint32_t pc = 0;
  };

  LaneMask findUndefined(Register reg) const;
  void runEffect(const Instruction &instruction, LaneMask active);
  void runPure(const Instruction &instruction, LaneMask active);
  void noteOrigins(const Instruction &instruction, LaneMask lanes);
  void checkHolds(const Instruction &instruction, LaneMask lanes) const;

  Warp &warp;
  /// By register offset: the load that its undefined lanes derive from.
  std::unordered_map<uint32_t, Party> origins;
  std::unordered_map<uint32_t, Hold> holds;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_REGISTERCHECKER_H
