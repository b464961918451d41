//===- Half.h - Fast conversions for f16 and bf16 -------------------------===//
//
// These round to nearest and have no branches, so loops over them vectorise.
// FloatFormat.h has the general, slower conversions.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_NUMERICS_HALF_H
#define FUSE_SIM_NUMERICS_HALF_H

#include <algorithm>
#include <bit>
#include <cstdint>

namespace fuse::sim {

/// Both formats read the low 16 bits of a word, and narrow every NaN to this.
constexpr uint32_t halfNaN = 0x7fff;

struct Float16 {
  static constexpr float leastNormal = 0x1p-14f;
  static constexpr uint32_t rebias = (127 - 15) << 23;

  static float widen(uint32_t bits) {
    int32_t magnitude = bits & 0x7fff;
    uint32_t normal =
        (magnitude << 13) + (magnitude >= 0x7c00 ? 2 : 1) * rebias;
    auto subnormal = std::bit_cast<uint32_t>(float(magnitude) * 0x1p-24f);
    return std::bit_cast<float>((magnitude < 0x400 ? subnormal : normal) |
                                (bits & 0x8000) << 16);
  }

  static uint32_t narrow(float value) {
    auto bits = std::bit_cast<uint32_t>(value);
    int32_t magnitude = bits & 0x7fffffff;
    int32_t normal = (magnitude - rebias + 0xfff + (magnitude >> 13 & 1)) >> 13;
    // Next to 0.5, the last place of an f32 is the least f16 subnormal.
    float absolute = std::bit_cast<float>(magnitude);
    int32_t subnormal =
        std::bit_cast<int32_t>(absolute + 0.5f) - std::bit_cast<int32_t>(0.5f);
    int32_t rounded =
        absolute < leastNormal ? subnormal : std::min(normal, 0x7c00);
    return value != value ? halfNaN : rounded | (bits >> 16 & 0x8000);
  }
};

struct BFloat16 {
  static constexpr float leastNormal = 0x1p-126f;

  static float widen(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

  static uint32_t narrow(float value) {
    auto bits = std::bit_cast<uint32_t>(value);
    return value != value ? halfNaN : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

} // namespace fuse::sim

#endif // FUSE_SIM_NUMERICS_HALF_H
