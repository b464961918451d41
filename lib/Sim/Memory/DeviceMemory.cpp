//===- DeviceMemory.cpp - The allocations of one context ------------------===//

#include "Memory/DeviceMemory.h"

#include "Support/Bits.h"
#include "Support/Error.h"

#include <atomic>

namespace fuse::sim {

static constexpr uint64_t allocationAlignment = 256;
/// Allocations lie this far apart, so that an overrun hits nothing.
static constexpr uint64_t guardBytes = 1 << 22;

/// Addresses are unique in the process and never reused, which catches stale
/// pointers and those of another context.
static uint64_t reserveAddresses(uint64_t size, uint64_t alignment) {
  static std::atomic<uint64_t> next = firstDeviceAddress + guardBytes;
  uint64_t base = next.fetch_add(alignUp(size, guardBytes) + 2 * guardBytes);
  if (base + size >= firstFunctionAddress)
    fail(CUDA_ERROR_OUT_OF_MEMORY, "no device addresses are left");
  return base + alignment;
}

const Region &DeviceMemory::allocate(uint64_t size, Kind kind,
                                     uint64_t alignment) {
  if (size > freeBytes())
    fail(CUDA_ERROR_OUT_OF_MEMORY, "cannot allocate ", size, " bytes; ",
         freeBytes(), " are free");
  alignment = std::max(alignment, allocationAlignment);
  // What the host writes directly would not reach a twin.
  Storage storage(hasTwins && kind != Kind::Host);
  storage.resize(kind == Kind::Host ? size + alignment : size);

  Region region{0, size, storage.start(),
                kind == Kind::Constant ? Space::Const : Space::Global};
  if (kind == Kind::Host) {
    auto start = reinterpret_cast<uint64_t>(region.start.data);
    region.base = alignUp(start, alignment);
    region.start = region.start + (region.base - start);
  } else {
    region.base = reserveAddresses(size, alignment);
  }
  used += size;
  return allocations
      .emplace(region.base, Allocation{region, kind, std::move(storage)})
      .first->second.region;
}

void DeviceMemory::free(uint64_t base) {
  used -= allocations.at(base).region.size;
  allocations.erase(base);
}

const DeviceMemory::Allocation *DeviceMemory::find(uint64_t address) const {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin())
    return nullptr;
  const Allocation &allocation = std::prev(after)->second;
  return allocation.region.contains(address, 1) ? &allocation : nullptr;
}

const DeviceMemory::Allocation *
DeviceMemory::findNearest(uint64_t address) const {
  if (const Allocation *exact = find(address))
    return exact;
  constexpr uint64_t reach = guardBytes / 2;
  for (const auto &[base, allocation] : allocations)
    if (address - base + reach < allocation.region.size + 2 * reach)
      return &allocation;
  return nullptr;
}

std::string DeviceMemory::explainMiss(uint64_t address) const {
  if (const Allocation *nearest = findNearest(address))
    return concat("that is offset ", int64_t(address - nearest->region.base),
                  " of an allocation of ", nearest->region.size, " bytes");
  if (address < guardBytes)
    return "that is a null pointer, or close to one";
  if (address < firstDeviceAddress)
    return "that is not device memory, and may be a host pointer";
  return "no live allocation of this context is near";
}

} // namespace fuse::sim
