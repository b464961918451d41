//===- Kernel.cpp - A kernel with all that it can call --------------------===//

#include "Program/Kernel.h"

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

} // namespace fuse::sim
