//===- Dim3.h - Extents and positions of grids and blocks -----------------===//

#ifndef FUSE_SIM_SUPPORT_DIM3_H
#define FUSE_SIM_SUPPORT_DIM3_H

#include "Support/Text.h"

namespace fuse::sim {

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t volume() const { return uint64_t(x) * y * z; }
  uint32_t operator[](unsigned axis) const {
    return axis == 0 ? x : axis == 1 ? y : z;
  }
  bool operator==(const Dim3 &) const = default;

  /// The position that comes \p index-th within these extents, x fastest.
  Dim3 positionOf(uint64_t index) const {
    if (index < x)
      return {uint32_t(index), 0, 0};
    return {uint32_t(index % x), uint32_t(index / x % y),
            uint32_t(index / x / y)};
  }
};

inline void appendTo(std::string &text, Dim3 dim) {
  text += concat("(", dim.x, ", ", dim.y, ", ", dim.z, ")");
}

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_DIM3_H
