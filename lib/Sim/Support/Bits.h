//===- Bits.h - Masks, alignment and scrambling ---------------------------===//

#ifndef FUSE_SIM_SUPPORT_BITS_H
#define FUSE_SIM_SUPPORT_BITS_H

#include <cstdint>

namespace fuse::sim {

constexpr uint64_t lowBits(unsigned count) {
  return count >= 64 ? ~uint64_t(0) : (uint64_t(1) << count) - 1;
}

constexpr int64_t signExtend(uint64_t value, unsigned bits) {
  return int64_t(value << (64 - bits)) >> (64 - bits);
}

constexpr uint64_t divideCeil(uint64_t value, uint64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return divideCeil(value, alignment) * alignment;
}

/// A bijection whose output looks random: the source of all seeded choices.
constexpr uint64_t scramble(uint64_t value) {
  constexpr uint64_t goldenRatio = 0x9e3779b97f4a7c15;
  for (int round = 0; round < 3; ++round) {
    value = (value + 1) * goldenRatio;
    value ^= value >> 32;
  }
  return value;
}

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_BITS_H
