//===- BulkCopy.h - A copy that the TMA unit makes ------------------------===//

#ifndef FUSE_SIM_MACHINE_BULKCOPY_H
#define FUSE_SIM_MACHINE_BULKCOPY_H

#include "Check/Access.h"
#include "Memory/AddressSpace.h"
#include "Memory/Swizzle.h"
#include "Numerics/Reduction.h"

namespace fuse::sim {

class Block;

/// Addresses are checked when it is issued, but no byte moves until perform().
/// One end is in shared memory; the far end is nearly always global.
struct BulkCopy {
  /// Consecutive bytes at both ends, before the swizzle.
  struct Run {
    uint64_t sharedAddress;
    uint32_t size;
    /// Zero for a part of a box that is outside its tensor.
    uint64_t farAddress = 0;
    Location far = {};
  };

  /// Counts the copy, and tells the race checker that it is in flight.
  void start(Block &block);
  void perform(Block &block) const;

  Party issuer;
  bool isLoad;
  std::vector<Run> runs = {};
  /// What a load reports to its mbarrier.
  uint32_t bytes = 0;
  unsigned swizzleBytes = chunkBytes;
  bool fillsWithNaN = false;
  /// For `cp.reduce`.
  std::optional<Reduction> reduction = std::nullopt;
  Ticket readTicket = 0, writeTicket = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_BULKCOPY_H
