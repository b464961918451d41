//===- Launch.h - One run of a kernel over a grid -------------------------===//

#ifndef FUSE_SIM_MACHINE_LAUNCH_H
#define FUSE_SIM_MACHINE_LAUNCH_H

#include "Check/Access.h"
#include "Machine/Counters.h"
#include "Memory/DeviceMemory.h"
#include "Program/Kernel.h"
#include "Support/Error.h"
#include "Support/Options.h"

namespace fuse::sim {

/// A party to a finding, and what it did.
struct Witness {
  std::string role;
  Party party;
};

struct Launch {
  const Kernel &kernel;
  Dim3 gridSize, blockSize;
  uint32_t dynamicSharedBytes;
  Region parameters;
  const DeviceMemory &memory;
  const Options &options;

  /// Runs all blocks. Throws the finding that comes first in launch order.
  Counters run() const;

  /// Ends the launch with a finding.
  [[noreturn]] void report(CUresult code, std::string_view summary,
                           const std::vector<Witness> &witnesses) const;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_LAUNCH_H
