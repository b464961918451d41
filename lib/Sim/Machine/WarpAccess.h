//===- WarpAccess.h - One instruction's access to memory ------------------===//

#ifndef FUSE_SIM_MACHINE_WARPACCESS_H
#define FUSE_SIM_MACHINE_WARPACCESS_H

#include "Machine/Warp.h"

namespace fuse::sim {

/// Finds the memory behind \p size bytes at a generic \p address, or reports
/// why \p lane may not access them as \p space.
Region findRegion(Warp &warp, unsigned lane, Space space, uint64_t address,
                  uint64_t size, AccessKind kind);

/// The generic address that \p lane means by \p address.
uint64_t evaluateAddress(const Warp &warp, unsigned lane,
                         const Address &address);

/// Reports unless \p address is a multiple of \p alignment, a power of two.
void requireAligned(const Warp &warp, unsigned lane, uint64_t address,
                    unsigned alignment, AccessKind kind);

/// Where each lane's bytes are. Bounds and alignment are always checked.
class WarpAccess {
public:
  WarpAccess(Warp &warp, const Address &address, LaneMask lanes, unsigned size,
             AccessKind kind);

  /// Adds a lane of a global read that needs only its first \p bytes.
  void addPartialLane(unsigned lane, unsigned bytes);

  /// Adds the access to the block's counters. An atomic is also a load.
  void count(bool alsoAsLoad = false) const;
  /// Describes one lane's part for the race checker.
  Access describe(unsigned lane) const;
  /// Tells the race checker, if there is one, about all lanes of a read.
  void recordReads(bool isNonCoherent = false) const;
  /// The same for one lane's write of \p value. Memory itself may already hold
  /// that of a block on another host thread.
  void recordWrite(unsigned lane, const std::byte *value) const;

  Warp &warp;
  const LaneMask lanes;
  const unsigned size;
  const AccessKind kind;
  LaneMask globalLanes = 0, sharedLanes = 0;
  Lanes<uint64_t> addresses;
  Lanes<Location> locations;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_WARPACCESS_H
