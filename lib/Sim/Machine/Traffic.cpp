//===- Traffic.cpp - Counts sectors and bank conflicts --------------------===//

#include "Machine/Traffic.h"

#include "Support/Bits.h"

#include <algorithm>

namespace fuse::sim {

static constexpr unsigned bankCount = 32, bankBytes = 4;

/// Lists the distinct values of `address >> shift`, and returns how many.
static unsigned findDistinct(const Lanes<uint64_t> &addresses, LaneMask lanes,
                             unsigned shift, Lanes<uint64_t> &distinct) {
  unsigned count = 0;
  uint64_t largest = 0;
  for (unsigned lane : EachLane(lanes)) {
    uint64_t unit = addresses[lane] >> shift;
    // Lanes mostly ascend or repeat, and then no search is needed.
    if (unit > largest ||
        (unit < largest &&
         !std::count(distinct.begin(), distinct.begin() + count, unit)))
      distinct[count++] = unit;
    largest = std::max(largest, unit);
  }
  return count;
}

unsigned countSectors(const Lanes<uint64_t> &addresses, LaneMask lanes) {
  Lanes<uint64_t> sectors;
  return findDistinct(addresses, lanes, std::countr_zero(sectorBytes), sectors);
}

void countGlobalRequest(Counters &counters, bool isStore, uint64_t sectors) {
  ++(isStore ? counters.globalStoreRequests : counters.globalLoadRequests);
  (isStore ? counters.globalStoreSectors : counters.globalLoadSectors) +=
      sectors;
}

void countSharedAccess(Counters &counters, const Lanes<uint64_t> &addresses,
                       LaneMask lanes, unsigned size) {
  // A wide access is aligned, so it takes a whole group of banks or none of it.
  // There are as many groups as there are lanes in a part of the warp.
  unsigned unitBytes = std::max(size, bankBytes);
  unsigned groups = bankCount * bankBytes / unitBytes;
  for (unsigned first = 0; first < warpSize; first += groups) {
    Lanes<uint64_t> units;
    unsigned count = findDistinct(addresses, lanes & lowBits(groups) << first,
                                  std::countr_zero(unitBytes), units);
    std::array<uint8_t, bankCount> loads{};
    uint8_t busiest = 0;
    for (unsigned i = 0; i < count; ++i)
      busiest = std::max(busiest, ++loads[units[i] & (groups - 1)]);
    counters.sharedWavefronts += busiest;
    counters.sharedBankConflicts += busiest ? busiest - 1 : 0;
  }
}

} // namespace fuse::sim
