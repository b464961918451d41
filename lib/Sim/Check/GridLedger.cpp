//===- GridLedger.cpp - Finds races between blocks ------------------------===//

#include "Check/GridLedger.h"

namespace fuse::sim {

bool GridLedger::conflicts(const Mark &mark,
                           const AccessHistory::Record &record,
                           const Footprint &footprint) {
  unsigned overlap = mark.bytes & record.bytes;
  if (!overlap || !needOrder(mark.kind, record.kind))
    return false;
  if (mark.isReleased && footprint.hasAcquired)
    return false;
  bool bothStore =
      mark.kind == AccessKind::Write && record.kind == AccessKind::Write;
  return !bothStore || (mark.value ^ record.value) & bitsOfBytes(overlap);
}

void GridLedger::update(Mark &mark, const AccessHistory::Record &record,
                        const Footprint &footprint) {
  uint32_t bits = bitsOfBytes(record.bytes);
  mark.block = footprint.block;
  mark.pc = record.pc;
  mark.value = (mark.value & ~bits) | (record.value & bits);
  mark.thread = record.firstThread();
  mark.kind = record.kind;
  mark.bytes |= record.bytes;
  mark.isReleased = footprint.hasReleased;
}

std::optional<GridLedger::Race> GridLedger::add(const Footprint &footprint) {
  using Record = AccessHistory::Record;
  std::optional<Race> race;
  footprint.accesses.forEach([&](uint64_t address, const Record &record) {
    const Entry &entry = entries[address];
    for (const Mark &mark : {entry.write, entry.read})
      if (!race && conflicts(mark, record, footprint))
        race = Race{{Conflict::Unordered,
                     mark.kind,
                     {mark.block, mark.thread, mark.pc},
                     address},
                    record.kind,
                    {footprint.block, record.firstThread(), record.pc}};
  });
  footprint.accesses.forEach([&](uint64_t address, const Record &record) {
    Entry &entry = entries[address];
    update(isWrite(record.kind) ? entry.write : entry.read, record, footprint);
  });
  return race;
}

} // namespace fuse::sim
