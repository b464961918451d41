//===- Options.h - The FUSE_SIM_* environment variables -------------------===//

#ifndef FUSE_SIM_SUPPORT_OPTIONS_H
#define FUSE_SIM_SUPPORT_OPTIONS_H

#include "Support/Chip.h"

namespace fuse::sim {

struct Options {
  /// Null when each module gets the chip that it needs.
  const Chip *chip = nullptr;
  bool check = false;
  bool progress = false;
  std::string reportPath;
  uint64_t seed = 0;
  unsigned hostThreads = 1;
  /// The warp instructions that one block may execute.
  uint64_t budget = 500'000'000;

  /// The chip that device queries describe.
  const Chip &deviceChip() const {
    return chip ? *chip : *Chip::named("sm_90a");
  }

  /// Throws if a variable is malformed.
  static Options fromEnvironment();
};

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_OPTIONS_H
