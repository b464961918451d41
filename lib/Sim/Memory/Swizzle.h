//===- Swizzle.h - The swizzle that TMA and wgmma share -------------------===//

#ifndef FUSE_SIM_MEMORY_SWIZZLE_H
#define FUSE_SIM_MEMORY_SWIZZLE_H

#include <cstdint>

namespace fuse::sim {

/// A swizzle moves bytes in chunks of this size.
constexpr unsigned chunkBytes = 16;

/// Where a chunk lands under a swizzle that is \p width bytes wide. A width of
/// 16 is no swizzle. It acts on the shared address, not on an offset in a tile.
constexpr uint64_t swizzle(uint64_t address, unsigned width) {
  return address ^ (address >> 7 & (width / chunkBytes - 1)) * chunkBytes;
}

} // namespace fuse::sim

#endif // FUSE_SIM_MEMORY_SWIZZLE_H
