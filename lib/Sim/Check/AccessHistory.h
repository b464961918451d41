//===- AccessHistory.h - Finds races within one block ---------------------===//
//
// Each word has a list of the accesses that a later one could still race with.
// A write replaces all that it is ordered after, and a thread's read replaces
// its earlier one, so the lists stay short.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_CHECK_ACCESSHISTORY_H
#define FUSE_SIM_CHECK_ACCESSHISTORY_H

#include "Check/Access.h"
#include "Check/PagedTable.h"

#include <optional>

namespace fuse::sim {

class AccessHistory {
public:
  /// The same access to one word by some lanes of one warp.
  struct Record {
    uint32_t next;
    uint32_t pc;
    LaneMask lanes;
    /// The warp's time, or the ticket of an asynchronous access.
    uint32_t stamp;
    uint32_t value;
    uint8_t warp;
    /// A mask of the word's bytes.
    uint8_t bytes;
    AccessKind kind;
    bool isAsync : 1;
    bool hasValue : 1;

    unsigned firstThread() const { return warp * warpSize + firstLane(lanes); }
    /// Whether both are plain writes that agree on the bytes they share.
    bool writesSameAs(const Record &other) const;
  };

  explicit AccessHistory(const ThreadOrder &order) : order(order) { reset(); }

  void reset();
  /// Records \p access, or returns what it conflicts with.
  std::optional<Conflict> add(const Access &access);

  /// Calls `visit(address, record)` for all that is on record.
  template <typename Visit>
  void forEach(Visit visit) const {
    heads.forEach([&](uint64_t address, uint32_t head) {
      for (uint32_t at = head; at; at = records[at].next)
        visit(address, records[at]);
    });
  }

private:
  /// The lanes of a record that are not ordered before an access, and why.
  struct Unordered {
    LaneMask lanes = 0;
    Conflict::Reason reason = Conflict::Unordered;
  };

  Unordered findUnordered(const Record &earlier, const Access &access) const;
  unsigned findSettledBytes(uint32_t head, const Record &fresh,
                            const Access &access) const;
  std::optional<Conflict> findConflict(uint32_t head, const Record &fresh,
                                       const Access &access) const;
  void supersede(Record &earlier, const Record &fresh,
                 const Access &access) const;
  void insert(uint32_t &head, const Record &fresh, const Access &access);

  const ThreadOrder &order;
  PagedTable<uint32_t> heads;
  /// Index 0 ends a list.
  std::vector<Record> records;
  uint32_t freeList = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_CHECK_ACCESSHISTORY_H
