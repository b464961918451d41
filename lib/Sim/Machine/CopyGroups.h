//===- CopyGroups.h - The copies that a warp's threads have in flight -----===//
//
// `cp.async` and bulk stores each have their own sequence of commit groups in
// every thread. A copy happens in the wait that covers it, and no earlier.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_COPYGROUPS_H
#define FUSE_SIM_MACHINE_COPYGROUPS_H

#include "Machine/BulkCopy.h"
#include "Support/Lanes.h"

#include <list>

namespace fuse::sim {

class Warp;

/// The `cp.async` copies of one warp's threads.
class WarpCopies {
public:
  /// The copies of one instruction.
  struct Batch {
    /// Those that are still in flight.
    LaneMask lanes;
    unsigned size;
    uint64_t serial;
    Lanes<uint32_t> groups;
    Lanes<Location> to, from;
    /// Zeros follow the bytes that are read.
    Lanes<uint8_t> readSizes;
    Lanes<Ticket> tickets;
  };

  void reset() { spare.splice(spare.end(), pending); }
  /// The caller fills in what each lane copies.
  Batch &add(Warp &warp, LaneMask lanes, unsigned size);
  void commit(LaneMask lanes);
  /// Performs all committed groups of these lanes but the newest \p keep.
  void wait(Warp &warp, LaneMask lanes, uint32_t keep);

  /// Names all the copies so far, for performThrough().
  uint64_t mark() const { return issued; }
  void performThrough(Warp &warp, unsigned lane, uint64_t mark);

private:
  /// Performs the lanes that `choose(batch)` returns.
  template <typename Choose>
  void perform(Warp &warp, Choose choose);

  std::list<Batch> pending, spare;
  Lanes<uint32_t> committed{};
  uint64_t issued = 0;
};

/// The bulk stores of one thread.
class BulkStores {
public:
  void reset() {
    pending.clear();
    unconfirmed.clear();
  }
  void add(BulkCopy copy) { pending.push_back({std::move(copy), committed}); }
  void commit() { ++committed; }
  /// With \p onlyReads, the thread learns only that the sources are free.
  void wait(Block &block, unsigned thread, uint32_t keep, bool onlyReads);
  /// Deals with what is left when the block ends.
  void finish(Block &block);

private:
  struct Store {
    BulkCopy copy;
    uint32_t group;
  };

  std::vector<Store> pending;
  /// The write tickets and groups of stores that had only a `.read` wait.
  std::vector<std::pair<Ticket, uint32_t>> unconfirmed;
  uint32_t committed = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_COPYGROUPS_H
