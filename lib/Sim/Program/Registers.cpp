//===- Registers.cpp - Where a warp keeps its values ----------------------===//

#include "Program/Registers.h"

namespace fuse::sim {

LaneMask RegisterFile::lanesEqualTo(Register reg, unsigned lane) const {
  if (reg.isPredicate())
    return get<bool>(reg, lane) ? predicate(reg) : ~predicate(reg);
  if (reg.isWide())
    return lanesEqualTo(reg.low(), lane) & lanesEqualTo(reg.high(), lane);
  const uint32_t *values = row(reg);
  LaneMask equal = 0;
  for (unsigned other = 0; other < warpSize; ++other)
    equal |= laneBits[other] & -LaneMask(values[other] == values[lane]);
  return equal;
}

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
