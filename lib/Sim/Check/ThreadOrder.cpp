//===- ThreadOrder.cpp - Which events of a block happen before which ------===//

#include "Check/ThreadOrder.h"

#include <algorithm>

namespace fuse::sim {

Clock::Entry &Clock::edit(unsigned actor) {
  if (actor >= entries.size())
    entries.resize(actor + 1);
  return entries[actor];
}

void Clock::join(const Clock &other) {
  entries.resize(std::max(entries.size(), other.entries.size()));
  for (size_t actor = 0, count = other.entries.size(); actor < count; ++actor) {
    Entry ours = entries[actor], theirs = other.entries[actor];
    entries[actor] = {std::max(ours.seen, theirs.seen),
                      std::max(ours.fenced, theirs.fenced)};
  }
}

void Clock::fenceAllSeen() {
  for (Entry &entry : entries)
    entry.fenced = std::max(entry.fenced, entry.seen);
}

void ThreadOrder::reset(unsigned warpCount) {
  clocks.assign(warpCount * warpSize, std::make_shared<Clock>());
  warpTimes.assign(warpCount, 1);
  agentTimes.clear();
  completions.assign(1, {});
}

void ThreadOrder::release(unsigned warp, LaneMask lanes, Clock &clock) {
  const Clock *joined = nullptr;
  for (unsigned lane : EachLane(lanes)) {
    unsigned thread = warp * warpSize + lane;
    if (clocks[thread].get() != joined) {
      joined = clocks[thread].get();
      clock.join(*joined);
    }
    clock.edit(thread).seen = warpTimes[warp];
  }
  ++warpTimes[warp];
}

/// Neighbours that shared a clock before still share one afterwards.
template <typename Edit>
void ThreadOrder::editClocks(unsigned warp, LaneMask lanes, Edit edit) {
  SharedClock before, after;
  for (unsigned lane : EachLane(lanes)) {
    SharedClock &clock = clocks[warp * warpSize + lane];
    if (clock != before) {
      before = clock;
      auto copy = std::make_shared<Clock>(*clock);
      edit(*copy);
      after = std::move(copy);
    }
    clock = after;
  }
}

void ThreadOrder::acquire(unsigned warp, LaneMask lanes, const Clock &clock) {
  editClocks(warp, lanes, [&](Clock &own) { own.join(clock); });
}

void ThreadOrder::adopt(unsigned warp, LaneMask lanes,
                        const SharedClock &clock) {
  for (unsigned lane : EachLane(lanes))
    clocks[warp * warpSize + lane] = clock;
}

void ThreadOrder::fenceProxy(unsigned warp, LaneMask lanes) {
  editClocks(warp, lanes, [&](Clock &own) {
    own.fenceAllSeen();
    for (unsigned lane : EachLane(lanes))
      own.edit(warp * warpSize + lane).fenced = warpTimes[warp];
  });
  ++warpTimes[warp];
}

unsigned ThreadOrder::addAgent() {
  agentTimes.push_back(0);
  return clocks.size() + agentTimes.size() - 1;
}

Event ThreadOrder::tick(unsigned agent, Clock &clock) {
  uint32_t time = ++agentTimes[agent - clocks.size()];
  clock.edit(agent).seen = time;
  return {agent, time};
}

Ticket ThreadOrder::startAsync() {
  completions.emplace_back();
  return completions.size() - 1;
}

} // namespace fuse::sim
