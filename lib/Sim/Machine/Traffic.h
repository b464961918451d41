//===- Traffic.h - Counts sectors and bank conflicts ----------------------===//

#ifndef FUSE_SIM_MACHINE_TRAFFIC_H
#define FUSE_SIM_MACHINE_TRAFFIC_H

#include "Machine/Counters.h"
#include "Support/Lanes.h"

namespace fuse::sim {

constexpr unsigned sectorBytes = 32;

/// The distinct sectors that naturally aligned accesses touch.
unsigned countSectors(const Lanes<uint64_t> &addresses, LaneMask lanes);

void countGlobalRequest(Counters &counters, bool isStore, uint64_t sectors);

/// Counts the wavefronts of an access of \p size bytes in each of \p lanes.
void countSharedAccess(Counters &counters, const Lanes<uint64_t> &addresses,
                       LaneMask lanes, unsigned size);

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_TRAFFIC_H
