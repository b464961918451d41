//===- RaceChecker.cpp - Reports one block's races ------------------------===//

#include "Machine/RaceChecker.h"

namespace fuse::sim {

void RaceChecker::reset(unsigned warpCount) {
  order.reset(warpCount);
  shared.reset();
  global.reset();
  exited = {};
  fencedLanes.assign(warpCount, 0);
  messages.clear();
  hasReleased = hasAcquired = false;
}

void RaceChecker::record(const Access &access) {
  Space space = spaceOf(access.address);
  if (space != Space::Shared && space != Space::Global)
    return;
  AccessHistory &history = space == Space::Shared ? shared : global;
  if (std::optional<Conflict> conflict = history.add(access))
    report(*conflict, access.kind, access.party);
}

void RaceChecker::passMessage(const Access &access, bool reads) {
  unsigned warp = access.party.thread / warpSize;
  LaneMask lane = laneBit(access.party.thread % warpSize);
  bool isGlobal = spaceOf(access.address) == Space::Global;
  if (reads) {
    hasAcquired |= isGlobal;
    if (auto message = messages.find(access.address); message != messages.end())
      order.acquire(warp, lane, message->second);
  }
  if (isWrite(access.kind) && fencedLanes[warp] & lane) {
    hasReleased |= isGlobal;
    order.release(warp, lane, messages[access.address]);
  }
}

void RaceChecker::finish(uint64_t block) {
  if (auto race = ledger.add({global, block, hasReleased, hasAcquired}))
    report(race->earlier, race->kind, race->party);
}

void RaceChecker::synchronize(const Warp &warp, LaneMask lanes) {
  auto clock = std::make_shared<Clock>();
  order.release(warp.index, lanes, *clock);
  order.adopt(warp.index, lanes, clock);
}

void RaceChecker::noteExit(const Warp &warp, LaneMask lanes) {
  order.release(warp.index, lanes, exited);
}

void RaceChecker::noteFence(const Warp &warp, LaneMask lanes) {
  fencedLanes[warp.index] |= lanes;
}

static std::string_view describe(AccessKind kind) {
  return isAtomic(kind) ? "atomic access" : isWrite(kind) ? "write" : "read";
}

static std::string summarize(const Conflict &earlier, AccessKind kind) {
  bool isShared = spaceOf(earlier.address) == Space::Shared;
  std::string place =
      concat(isShared ? "shared" : "global", " address ",
             Hex{earlier.address - windowOf(spaceOf(earlier.address))});
  switch (earlier.reason) {
  case Conflict::InFlight:
    return concat("missing wait: an asynchronous ", describe(earlier.kind),
                  " of ", place, " is still in flight");
  case Conflict::NotAwaited:
    return concat(
        "missing wait or barrier: nothing orders this thread after an "
        "asynchronous ",
        describe(earlier.kind), " of ", place);
  case Conflict::Unfenced:
    return concat("missing proxy fence: no fence.proxy.async lies between an "
                  "ordinary write and an asynchronous ",
                  describe(kind), " of ", place);
  case Conflict::Stale:
    return concat("stale read: ld.global.nc reads ", place,
                  ", which this launch writes");
  case Conflict::Unordered:
    break;
  }
  if (isShared)
    return concat("shared-memory race at ", place);
  bool bothWrite = isWrite(kind) && isWrite(earlier.kind);
  return concat(bothWrite ? "conflicting global writes" : "global-memory race",
                " at ", place);
}

void RaceChecker::report(const Conflict &earlier, AccessKind kind,
                         Party party) const {
  launch.report(CUDA_ERROR_LAUNCH_FAILED, summarize(earlier, kind),
                {{concat(describe(kind)), party},
                 {concat("earlier ", describe(earlier.kind)), earlier.party}});
}

} // namespace fuse::sim
