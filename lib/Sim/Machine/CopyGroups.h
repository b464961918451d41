//===- CopyGroups.h - The copies that a warp's threads have in flight -----===//
//
// `cp.async` and bulk stores each have their own sequence of commit groups in
// every thread. A copy happens in the wait that covers it, and no earlier.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_COPYGROUPS_H
#define FUSE_SIM_MACHINE_COPYGROUPS_H

#include "Machine/BulkCopy.h"

namespace fuse::sim {

class Warp;

/// The `cp.async` copies of one thread.
class ThreadCopies {
public:
  struct Copy {
    Location to, from;
    /// Zeros follow the bytes that are read.
    uint8_t size, readSize;
    Ticket ticket;
    uint32_t group = 0;
  };

  void reset() { pending.clear(); }
  void add(Copy copy) {
    copy.group = committed;
    pending.push_back(copy);
  }
  void commit() { ++committed; }
  /// Performs all committed groups but the newest \p keep.
  void wait(Block &block, unsigned thread, uint32_t keep);

  /// Names all the copies so far, for performThrough().
  uint64_t mark() const { return performed + pending.size(); }
  void performThrough(Block &block, unsigned thread, uint64_t mark);

private:
  std::vector<Copy> pending;
  uint32_t committed = 0;
  uint64_t performed = 0;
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
