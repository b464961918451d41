//===- TensorMap.h - What the simulator keeps in a CUtensorMap ------------===//

#ifndef FUSE_SIM_MEMORY_TENSORMAP_H
#define FUSE_SIM_MEMORY_TENSORMAP_H

#include "Ptx/Type.h"
#include "Support/Bits.h"

#include <array>

namespace fuse::sim {

struct TensorMap {
  static constexpr unsigned maxRank = 5;
  static constexpr unsigned alignment = 64;

  /// Everything is innermost first.
  struct Dimension {
    uint64_t strideBytes;
    /// The extent less one, as 2^32 is allowed.
    uint32_t lastIndex;
    uint16_t box;
    uint16_t step;
  };

  /// Tells an encoded map from other bytes, and from one that was edited.
  uint64_t checksum;
  uint64_t address;
  std::array<Dimension, maxRank> dimensions;
  Type element;
  uint8_t rank;
  /// 16 for no swizzle.
  uint8_t swizzleBytes;
  uint8_t fillsWithNaN;

  uint64_t computeChecksum() const {
    uint64_t sum = 0;
    auto add = [&](std::initializer_list<uint64_t> fields) {
      for (uint64_t field : fields)
        sum = scramble(sum + field);
    };
    add({address, element.kind, element.elementBits, element.count, rank,
         swizzleBytes, fillsWithNaN});
    for (auto [strideBytes, lastIndex, box, step] : dimensions)
      add({strideBytes, lastIndex, box, step});
    return sum;
  }
};

} // namespace fuse::sim

#endif // FUSE_SIM_MEMORY_TENSORMAP_H
