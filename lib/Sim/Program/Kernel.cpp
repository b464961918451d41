//===- Kernel.cpp - A kernel with all that it can call --------------------===//

#include "Program/Kernel.h"

#include "Support/Bits.h"

#include <algorithm>

namespace fuse::sim {

unsigned Kernel::maxThreadsPerBlock() const {
  uint64_t most = Chip::maxThreadsPerBlock;
  for (std::optional<Dim3> bound :
       {bounds().maxThreads, bounds().requiredThreads})
    if (bound)
      most = std::min(most, bound->volume());
  return most;
}

unsigned Kernel::entryRegisters() const {
  const ptx::LaunchBounds &given = bounds();
  if (!largestRegisterRequest)
    return 0;
  if (given.maxRegisters)
    return alignUp(*given.maxRegisters, 8);
  if (!given.minBlocks || !(given.maxThreads || given.requiredThreads))
    return 0;
  unsigned warps =
      divideCeil(maxThreadsPerBlock(), warpSize) * *given.minBlocks;
  return std::min(largestRegisterRequest, Chip::maxRegistersFor(warps));
}

} // namespace fuse::sim
