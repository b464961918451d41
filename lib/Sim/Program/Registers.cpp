//===- Registers.cpp - Where a warp keeps its values ----------------------===//

#include "Program/Registers.h"

namespace fuse::sim {

void RegisterFile::blendRow(Register reg, const void *values,
                            LaneMask lanes) const {
  Lanes<uint32_t> fresh;
  std::memcpy(&fresh, values, sizeof(fresh));
  uint32_t *target = row(reg);
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    uint32_t keep = lanes & laneBits[lane] ? 0 : ~0u;
    target[lane] = (target[lane] & keep) | (fresh[lane] & ~keep);
  }
}

} // namespace fuse::sim
