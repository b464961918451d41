//===- DeviceMemory.h - The allocations of one context --------------------===//

#ifndef FUSE_SIM_MEMORY_DEVICEMEMORY_H
#define FUSE_SIM_MEMORY_DEVICEMEMORY_H

#include "Memory/AddressSpace.h"

#include <map>
#include <string>

namespace fuse::sim {

class DeviceMemory {
public:
  enum class Kind {
    Device,
    Variable,
    Constant,
    /// Page-locked or managed: the host uses the same address.
    Host
  };

  struct Allocation {
    Region region;
    Kind kind;
    Storage storage;
  };

  DeviceMemory(bool hasTwins, uint64_t capacity)
      : hasTwins(hasTwins), capacity(capacity) {}

  /// Returns poisoned memory. It is aligned to 256 bytes, and to no more
  /// unless \p alignment asks for it.
  const Region &allocate(uint64_t size, Kind kind, uint64_t alignment = 1);
  void free(uint64_t base);

  /// The allocation that holds \p address, or null.
  const Allocation *find(uint64_t address) const;
  /// Says how an access that is not within one allocation misses.
  std::string explainMiss(uint64_t address) const;

  uint64_t totalBytes() const { return capacity; }
  uint64_t freeBytes() const { return capacity - used; }

private:
  const Allocation *findNearest(uint64_t address) const;

  std::map<uint64_t, Allocation> allocations;
  bool hasTwins;
  uint64_t capacity;
  uint64_t used = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MEMORY_DEVICEMEMORY_H
