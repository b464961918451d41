//===- ThreadOrder.h - Which events of a block happen before which --------===//
//
// Vector clocks. An actor is a thread, or an agent that stands for a hardware
// unit. Each warp keeps a time, which advances whenever some of its lanes
// release their past. A thread knows of an event if its clock holds that time
// or a later one for the event's actor.
//
// Threads that synchronised together share one immutable clock, so a barrier
// costs a vector for the block and not one for each thread.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_CHECK_THREADORDER_H
#define FUSE_SIM_CHECK_THREADORDER_H

#include "Support/Lanes.h"

#include <memory>
#include <utility>
#include <vector>

namespace fuse::sim {

class Clock {
public:
  struct Entry {
    uint32_t seen = 0;
    /// The same, but only through a `fence.proxy.async`.
    uint32_t fenced = 0;
  };

  Entry operator[](unsigned actor) const {
    return actor < entries.size() ? entries[actor] : Entry();
  }
  Entry &edit(unsigned actor);
  void join(const Clock &other);
  void fenceAllSeen();

private:
  std::vector<Entry> entries;
};

using SharedClock = std::shared_ptr<const Clock>;

struct Event {
  unsigned actor;
  uint32_t time;
};

/// Names an asynchronous operation. Zero names none.
using Ticket = uint32_t;

class ThreadOrder {
public:
  void reset(unsigned warpCount);

  Event now(unsigned thread) const {
    return {thread, warpTimes[thread / warpSize]};
  }
  bool knows(unsigned thread, Event event) const {
    return event.actor == thread ||
           (*clocks[thread])[event.actor].seen >= event.time;
  }
  bool knowsThroughProxyFence(unsigned thread, Event event) const {
    return (*clocks[thread])[event.actor].fenced >= event.time;
  }

  /// Adds all that these threads did and know to \p clock.
  void release(unsigned warp, LaneMask lanes, Clock &clock);
  void acquire(unsigned warp, LaneMask lanes, const Clock &clock);
  /// A faster acquire, for a clock that these threads have just released to.
  void adopt(unsigned warp, LaneMask lanes, const SharedClock &clock);
  void fenceProxy(unsigned warp, LaneMask lanes);

  /// Returns the actor of a new agent.
  unsigned addAgent();
  /// Returns a new event of \p agent, and adds it to \p clock.
  Event tick(unsigned agent, Clock &clock);

  Ticket startAsync();
  void finishAsync(Ticket ticket, Event event) { completions[ticket] = event; }
  bool isInFlight(Ticket ticket) const { return completions[ticket].time == 0; }
  Event completionOf(Ticket ticket) const { return completions[ticket]; }

private:
  template <typename Edit>
  void editClocks(unsigned warp, LaneMask lanes, Edit edit);

  std::vector<SharedClock> clocks;
  std::vector<uint32_t> warpTimes, agentTimes;
  std::vector<Event> completions;
};

} // namespace fuse::sim

#endif // FUSE_SIM_CHECK_THREADORDER_H
