//===- AccessHistory.cpp - Finds races within one block -------------------===//

#include "Check/AccessHistory.h"

#include "Memory/AddressSpace.h"

#include <algorithm>
#include <cstring>

namespace fuse::sim {

using Record = AccessHistory::Record;

bool Record::writesSameAs(const Record &other) const {
  return kind == AccessKind::Write && other.kind == AccessKind::Write &&
         hasValue && other.hasValue &&
         !((value ^ other.value) & bitsOfBytes(bytes & other.bytes));
}

void AccessHistory::reset() {
  heads.clear();
  records.resize(1);
  freeList = 0;
}

AccessHistory::Unordered
AccessHistory::findUnordered(const Record &earlier,
                             const Access &access) const {
  unsigned thread = access.party.thread;
  if (access.isNonCoherent)
    return {earlier.lanes, Conflict::Stale};
  if (earlier.isAsync) {
    if (order.isInFlight(earlier.stamp))
      return {earlier.lanes, Conflict::InFlight};
    if (!order.knows(thread, order.completionOf(earlier.stamp)))
      return {earlier.lanes, Conflict::NotAwaited};
    return {};
  }
  bool needsFence = access.usesAsyncProxy && earlier.kind == AccessKind::Write;
  LaneMask unordered = 0, unfenced = 0;
  for (unsigned lane : EachLane(earlier.lanes)) {
    Event event{earlier.warp * warpSize + lane, earlier.stamp};
    if (!order.knows(thread, event))
      unordered |= laneBit(lane);
    else if (needsFence && !order.knowsThroughProxyFence(thread, event))
      unfenced |= laneBit(lane);
  }
  return {unordered | unfenced,
          unordered ? Conflict::Unordered : Conflict::Unfenced};
}

/// Several threads may store the same value with no order among them. Bytes are
/// settled for a read that follows any one of those stores, and for a write
/// that is one more of them.
unsigned AccessHistory::findSettledBytes(uint32_t head, const Record &fresh,
                                         const Access &access) const {
  unsigned settled = 0;
  for (uint32_t at = head; at; at = records[at].next) {
    const Record &earlier = records[at];
    if (earlier.kind != AccessKind::Write || !(earlier.bytes & fresh.bytes))
      continue;
    LaneMask unordered = findUnordered(earlier, access).lanes;
    if (isWrite(fresh.kind) ? unordered && earlier.writesSameAs(fresh)
                            : unordered != earlier.lanes)
      settled |= earlier.bytes;
  }
  return settled;
}

std::optional<Conflict>
AccessHistory::findConflict(uint32_t head, const Record &fresh,
                            const Access &access) const {
  std::optional<unsigned> settled;
  for (uint32_t at = head; at; at = records[at].next) {
    const Record &earlier = records[at];
    unsigned overlap = earlier.bytes & fresh.bytes;
    if (!overlap || !needOrder(earlier.kind, fresh.kind) ||
        earlier.writesSameAs(fresh))
      continue;
    auto [lanes, reason] = findUnordered(earlier, access);
    if (!lanes)
      continue;
    if (earlier.kind ==
        (isWrite(fresh.kind) ? AccessKind::Read : AccessKind::Write)) {
      if (!settled)
        settled = findSettledBytes(head, fresh, access);
      overlap &= ~*settled;
    }
    if (overlap)
      return Conflict{reason,
                      earlier.kind,
                      {access.party.block,
                       earlier.warp * warpSize + firstLane(lanes), earlier.pc},
                      uint64_t(std::countr_zero(overlap))};
  }
  return std::nullopt;
}

/// Drops from \p earlier what \p fresh stands for from now on.
void AccessHistory::supersede(Record &earlier, const Record &fresh,
                              const Access &access) const {
  if (!(earlier.bytes & fresh.bytes))
    return;
  // A thread's `cp.async` copies end in order, so the newest of an instruction
  // conflicts with all that an older one in flight would.
  if (fresh.isAsync && !access.usesAsyncProxy && earlier.pc == fresh.pc &&
      earlier.warp == fresh.warp && earlier.lanes == fresh.lanes &&
      earlier.kind == fresh.kind && order.isInFlight(earlier.stamp)) {
    earlier.bytes &= ~fresh.bytes;
  } else if (fresh.kind == AccessKind::Write) {
    // Blocks may store the same value, but not if one of them reads first.
    bool concernsOtherBlocks = earlier.kind == AccessKind::Read &&
                               spaceOf(access.address) == Space::Global;
    if (!concernsOtherBlocks && !findUnordered(earlier, access).lanes)
      earlier.bytes &= ~fresh.bytes;
  } else if (earlier.kind == fresh.kind && earlier.warp == fresh.warp &&
             !(earlier.bytes & ~fresh.bytes) &&
             !(earlier.isAsync && order.isInFlight(earlier.stamp))) {
    earlier.lanes &= ~fresh.lanes;
  }
}

static bool differOnlyInLanes(const Record &a, const Record &b) {
  return a.pc == b.pc && a.warp == b.warp && a.stamp == b.stamp &&
         a.bytes == b.bytes && a.kind == b.kind && a.value == b.value;
}

void AccessHistory::insert(uint32_t &head, const Record &fresh,
                           const Access &access) {
  // Nothing has changed since the previous lane of a broadcast.
  if (head && differOnlyInLanes(records[head], fresh)) {
    records[head].lanes |= fresh.lanes;
    return;
  }
  for (uint32_t *link = &head; *link;) {
    Record &earlier = records[*link];
    supersede(earlier, fresh, access);
    if (earlier.bytes && earlier.lanes)
      link = &earlier.next;
    else
      freeList = std::exchange(*link, std::exchange(earlier.next, freeList));
  }
  if (!freeList) {
    freeList = records.size();
    records.emplace_back();
  }
  uint32_t slot = std::exchange(freeList, records[freeList].next);
  records[slot] = fresh;
  records[slot].next = std::exchange(head, slot);
}

std::optional<Conflict> AccessHistory::add(const Access &access) {
  unsigned thread = access.party.thread;
  Record fresh{};
  fresh.pc = access.party.pc;
  fresh.lanes = laneBit(thread % warpSize);
  fresh.stamp = access.ticket ? access.ticket : order.now(thread).time;
  fresh.warp = thread / warpSize;
  fresh.kind = access.kind;
  fresh.isAsync = access.ticket != 0;
  fresh.hasValue = access.value != nullptr;

  for (uint32_t done = 0; done < access.size;) {
    unsigned skipped = (access.address + done) % 4;
    unsigned count = std::min(4 - skipped, access.size - done);
    uint64_t word = access.address + done - skipped;
    fresh.bytes = ((1 << count) - 1) << skipped;
    if (access.value) {
      uint32_t value = 0;
      std::memcpy(&value, access.value + done, count);
      fresh.value = value << 8 * skipped;
    }
    uint32_t &head = heads[word];
    if (std::optional<Conflict> conflict = findConflict(head, fresh, access)) {
      conflict->address += word;
      return conflict;
    }
    if (!access.isRepeat)
      insert(head, fresh, access);
    done += count;
  }
  return std::nullopt;
}

} // namespace fuse::sim
