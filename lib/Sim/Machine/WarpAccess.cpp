//===- WarpAccess.cpp - One instruction's access to memory ----------------===//

#include "Machine/WarpAccess.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/Traffic.h"
#include "Support/HostDispatch.h"

namespace fuse::sim {

static std::string describeAccess(uint64_t address, AccessKind kind) {
  Space space = spaceOf(address);
  return concat(isWrite(kind) ? "write" : "read", " at ", nameOf(space),
                " address ", Hex{address - windowOf(space)});
}

void requireAligned(const Warp &warp, unsigned lane, uint64_t address,
                    unsigned alignment, AccessKind kind) {
  if (address & (alignment - 1))
    warp.fault(CUDA_ERROR_MISALIGNED_ADDRESS, lane,
               concat("misaligned ", describeAccess(address, kind),
                      ", which must be a multiple of ", alignment));
}

static Region regionAround(Warp &warp, unsigned lane, uint64_t address) {
  switch (spaceOf(address)) {
  case Space::Shared:
    return warp.block.sharedMemory;
  case Space::Param:
    return warp.block.launch.parameters;
  case Space::Local: {
    Storage &local = warp.stacks[lane].local;
    return {windowOf(Space::Local), local.size(), local.start(), Space::Local};
  }
  default:
    const auto *allocation = warp.block.launch.memory.find(address);
    return allocation ? allocation->region : Region();
  }
}

Region findRegion(Warp &warp, unsigned lane, Space space, uint64_t address,
                  uint64_t size, AccessKind kind) {
  Region region = regionAround(warp, lane, address);
  if (!region.contains(address, size)) {
    std::string miss =
        spaceOf(address) == Space::Global
            ? warp.block.launch.memory.explainMiss(address)
            : concat("that is offset ", int64_t(address - region.base), " of ",
                     region.size, " bytes");
    warp.fault(CUDA_ERROR_ILLEGAL_ADDRESS, lane,
               concat("out-of-bounds ", size, "-byte ",
                      describeAccess(address, kind), ": ", miss));
  }
  if (space != Space::Generic && space != region.space)
    warp.fault(CUDA_ERROR_INVALID_ADDRESS_SPACE, lane,
               concat("a .", nameOf(space), " access to .",
                      nameOf(region.space), " memory"));
  if (isWrite(kind) && !region.isWritable())
    warp.fault(CUDA_ERROR_ILLEGAL_ADDRESS, lane,
               concat("a write to .", nameOf(region.space),
                      " memory, which is read-only"));
  return region;
}

/// Addresses within a window have 32 bits, whatever register holds them.
static bool hasShortAddresses(const Address &address) {
  return windowOf(address.space) || !address.base.isWide();
}

uint64_t evaluateAddress(const Warp &warp, unsigned lane,
                         const Address &address) {
  uint64_t sum = warp.registers.getBits(address.base, lane) + address.offset;
  return hasShortAddresses(address) ? windowOf(address.space) + uint32_t(sum)
                                    : sum;
}

FUSE_SIM_HOST_DISPATCH static void
evaluateAddresses(RegisterFile file, const Address &address,
                  Lanes<uint64_t> &__restrict addresses) {
  auto [base, offset, space] = address;
  if (hasShortAddresses(address))
    for (unsigned lane = 0; lane < warpSize; ++lane)
      addresses[lane] =
          windowOf(space) + uint32_t(file.get<uint32_t>(base, lane) + offset);
  else
    for (unsigned lane = 0; lane < warpSize; ++lane)
      addresses[lane] = file.get<uint64_t>(base, lane) + offset;
}

/// The common case, without a branch for each lane. Returns false unless all 32
/// accesses are aligned and within \p region.
FUSE_SIM_HOST_DISPATCH static bool
locateAll(const Region &region, const Lanes<uint64_t> &addresses, unsigned size,
          Lanes<Location> &__restrict locations) {
  uint64_t base = region.base, lastOffset = region.size - size;
  uint64_t signs = 0, addressBits = 0;
  for (uint64_t address : addresses) {
    signs |= (address - base) | (lastOffset - (address - base));
    addressBits |= address;
  }
  if (signs >> 63 || addressBits & (size - 1))
    return false;
  Location start = region.start;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    locations[lane] = start + (addresses[lane] - base);
  return true;
}

WarpAccess::WarpAccess(Warp &warp, const Address &address, LaneMask lanes,
                       unsigned size, AccessKind kind)
    : warp(warp), lanes(lanes), size(size), kind(kind) {
  evaluateAddresses(warp.registers, address, addresses);
  // One region nearly always serves all lanes.
  for (LaneMask rest = lanes; rest;) {
    unsigned first = firstLane(rest);
    requireAligned(warp, first, addresses[first], size, kind);
    const Region region =
        findRegion(warp, first, address.space, addresses[first], size, kind);
    LaneMask candidates = region.space == Space::Local ? laneBit(first) : rest;
    LaneMask missed = 0;
    uint64_t lastOffset = region.size - size;
    bool isDone =
        candidates == allLanes && locateAll(region, addresses, size, locations);
    for (unsigned lane : EachLane(isDone ? 0 : candidates)) {
      uint64_t offset = addresses[lane] - region.base;
      if (offset > lastOffset || addresses[lane] & (size - 1)) [[unlikely]]
        missed |= laneBit(lane);
      else
        locations[lane] = region.start + offset;
    }
    LaneMask served = candidates & ~missed;
    globalLanes |= region.space == Space::Global ? served : 0;
    sharedLanes |= region.space == Space::Shared ? served : 0;
    rest &= ~served;
  }
}

void WarpAccess::addPartialLane(unsigned lane, unsigned bytes) {
  uint64_t address = addresses[lane];
  requireAligned(warp, lane, address, size, kind);
  locations[lane] =
      findRegion(warp, lane, Space::Global, address, bytes, kind).at(address);
  globalLanes |= laneBit(lane);
}

void WarpAccess::count(bool alsoAsLoad) const {
  if (!warp.block.countsTraffic())
    return;
  Counters &counters = warp.block.counters;
  if (sharedLanes)
    countSharedAccess(counters, addresses, sharedLanes, size);
  if (!globalLanes)
    return;
  unsigned sectors = countSectors(addresses, globalLanes);
  countGlobalRequest(counters, isWrite(kind), sectors);
  if (alsoAsLoad)
    countGlobalRequest(counters, /*isStore=*/false, sectors);
}

Access WarpAccess::describe(unsigned lane) const {
  return {kind, warp.party(lane), addresses[lane], size};
}

void WarpAccess::recordWrite(unsigned lane, const std::byte *value) const {
  if (!warp.block.races)
    return;
  Access access = describe(lane);
  access.value = value;
  warp.block.races->record(access);
}

void WarpAccess::recordReads(bool isNonCoherent) const {
  if (!warp.block.races)
    return;
  for (unsigned lane : EachLane(globalLanes | sharedLanes)) {
    Access access = describe(lane);
    access.isNonCoherent = isNonCoherent;
    warp.block.races->record(access);
  }
}

} // namespace fuse::sim
