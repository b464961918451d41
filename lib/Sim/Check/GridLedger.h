//===- GridLedger.h - Finds races between blocks --------------------------===//
//
// Each block enters its global accesses when it ends, in launch order, so the
// findings do not depend on which host thread ran it.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_CHECK_GRIDLEDGER_H
#define FUSE_SIM_CHECK_GRIDLEDGER_H

#include "Check/AccessHistory.h"

namespace fuse::sim {

class GridLedger {
public:
  /// Blocks can order their accesses only with a fence in one and an atomic
  /// read in the other. Those that did both get the benefit of the doubt.
  struct Footprint {
    const AccessHistory &accesses;
    uint64_t block;
    bool hasReleased, hasAcquired;
  };

  struct Race {
    Conflict earlier;
    AccessKind kind;
    Party party;
  };

  std::optional<Race> add(const Footprint &footprint);

private:
  /// The latest access of one direction to a word, with the bytes and values of
  /// those before it merged in.
  struct Mark {
    uint32_t block;
    uint32_t pc;
    uint32_t value;
    uint16_t thread;
    AccessKind kind;
    uint8_t bytes : 4;
    uint8_t isReleased : 1;
  };
  struct Entry {
    Mark write, read;
  };

  static bool conflicts(const Mark &mark, const AccessHistory::Record &record,
                        const Footprint &footprint);
  static void update(Mark &mark, const AccessHistory::Record &record,
                     const Footprint &footprint);

  PagedTable<Entry> entries;
};

} // namespace fuse::sim

#endif // FUSE_SIM_CHECK_GRIDLEDGER_H
