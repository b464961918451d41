//===- Lanes.h - One value or one bit for each lane of a warp -------------===//

#ifndef FUSE_SIM_SUPPORT_LANES_H
#define FUSE_SIM_SUPPORT_LANES_H

#include <array>
#include <bit>
#include <cstdint>

namespace fuse::sim {

constexpr unsigned warpSize = 32;

template <typename T>
using Lanes = std::array<T, warpSize>;

using LaneMask = uint32_t;
constexpr LaneMask allLanes = ~LaneMask(0);

constexpr LaneMask laneBit(unsigned lane) { return LaneMask(1) << lane; }
constexpr unsigned firstLane(LaneMask lanes) { return std::countr_zero(lanes); }

/// A table of laneBit. Loops that test against it vectorise on any host,
/// whereas a shift by the loop index needs AVX2.
inline constexpr Lanes<LaneMask> laneBits = [] {
  Lanes<LaneMask> bits{};
  for (unsigned lane = 0; lane < warpSize; ++lane)
    bits[lane] = laneBit(lane);
  return bits;
}();

/// The lanes of a mask in ascending order, for a range-based loop.
class EachLane {
public:
  explicit EachLane(LaneMask lanes) : rest(lanes) {}

  EachLane begin() const { return *this; }
  EachLane end() const { return EachLane(0); }
  unsigned operator*() const { return firstLane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const EachLane &) const = default;

private:
  LaneMask rest;
};

/// The same for hot loops: a whole warp gets a counted loop, which unrolls.
template <typename Visit>
[[gnu::always_inline]] inline void forEachLane(LaneMask lanes, Visit visit) {
  if (lanes != allLanes) {
    for (unsigned lane : EachLane(lanes))
      visit(lane);
    return;
  }
#pragma unroll 8
  for (unsigned lane = 0; lane < warpSize; ++lane)
    visit(lane);
}

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_LANES_H
