//===- AddressSpace.h - The map of generic addresses ----------------------===//
//
// Each state space has a window of generic addresses. All of them lie above
// anything that the host can map, so a host pointer is never a device pointer
// by accident.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MEMORY_ADDRESSSPACE_H
#define FUSE_SIM_MEMORY_ADDRESSSPACE_H

#include "Memory/Storage.h"
#include "Ptx/Type.h"

namespace fuse::sim {

constexpr unsigned windowBits = 48;

/// Device allocations start here. Their global and generic addresses agree.
constexpr uint64_t firstDeviceAddress = uint64_t(1) << windowBits;
/// Device functions have addresses from here on, for indirect calls only.
constexpr uint64_t firstFunctionAddress = uint64_t(2) << windowBits;

/// What `cvta` adds to an address in \p space.
constexpr uint64_t windowOf(Space space) {
  return space >= Space::Shared ? uint64_t(space) << windowBits : 0;
}

/// The space whose window holds a generic address.
constexpr Space spaceOf(uint64_t address) {
  for (Space space : {Space::Shared, Space::Local, Space::Param})
    if (address >> windowBits == uint64_t(space))
      return space;
  return Space::Global;
}

/// A range of valid generic addresses and the host memory behind it.
struct Region {
  uint64_t base = 0;
  uint64_t size = 0;
  Location start = {};
  Space space = Space::Global;

  bool contains(uint64_t address, uint64_t bytes) const {
    return bytes <= size && address - base <= size - bytes;
  }
  Location at(uint64_t address) const { return start + (address - base); }
  bool isWritable() const {
    return space != Space::Const && space != Space::Param;
  }
};

} // namespace fuse::sim

#endif // FUSE_SIM_MEMORY_ADDRESSSPACE_H
