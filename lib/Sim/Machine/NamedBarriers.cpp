//===- NamedBarriers.cpp - The sixteen barriers of a block ----------------===//
//
// Barriers count whole warps: a warp arrives once all of its live lanes have,
// and then stands for 32 threads (PTX ISA, "bar, barrier").
//
//===----------------------------------------------------------------------===//

#include "Machine/NamedBarriers.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"

namespace fuse::sim {

void NamedBarriers::reset() {
  for (Barrier &barrier : barriers)
    if (!barrier.arrivals.empty())
      barrier = {};
  partial.resize(block.warps.size());
  for (std::vector<Arrival> &parts : partial)
    parts.clear();
}

void NamedBarriers::arrive(Warp &warp, LaneMask lanes,
                           const BarrierOperation &operation) {
  unsigned lane = firstLane(lanes);
  unsigned id = warp.uniformValue(operation.id, lanes, "a barrier's number");
  if (id >= barrierCount)
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, lane,
               concat("there is no barrier ", id));
  unsigned threadCount = 0;
  if (operation.threadCount) {
    threadCount =
        warp.uniformValue(*operation.threadCount, lanes, "a thread count");
    if (threadCount == 0 || threadCount % warpSize)
      warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, lane,
                 concat("a barrier's thread count is ", threadCount,
                        ", which is not a positive multiple of 32"));
  }
  warp.suspend(lanes);
  partial[warp.index].push_back(
      {&warp, lanes, &operation, warp.party(lane), id, threadCount});
  admitIfWhole(warp);
}

void NamedBarriers::admitIfWhole(Warp &warp) {
  std::vector<Arrival> &parts = partial[warp.index];
  LaneMask missing = warp.paths.liveLanes();
  for (const Arrival &part : parts) {
    if (part.id != parts.front().id)
      reportMismatch(parts.front(), part);
    missing &= ~part.lanes;
  }
  if (parts.empty() || missing)
    return;
  Barrier &barrier = barriers[parts.front().id];
  for (const Arrival &part : parts)
    admit(part);
  parts.clear();
  ++barrier.warpCount;
  completeIfFull(barrier);
}

void NamedBarriers::admit(const Arrival &arrival) {
  Barrier &barrier = barriers[arrival.id];
  const Arrival &first =
      barrier.arrivals.empty() ? arrival : barrier.arrivals.front();
  auto threadsOf = [&](const Arrival &one) {
    return one.threadCount ? one.threadCount : block.warps.size() * warpSize;
  };
  if (threadsOf(first) != threadsOf(arrival))
    reportMismatch(first, arrival);
  // Hardware pairs these up by their number, but that is luck. Warps that mean
  // to meet from different code say `barrier`, or give a thread count.
  auto isForWholeBlock = [](const Arrival &one) {
    return one.operation->isAligned && !one.threadCount;
  };
  if (block.races && first.operation != arrival.operation &&
      isForWholeBlock(first) && isForWholeBlock(arrival))
    block.launch.report(CUDA_ERROR_LAUNCH_FAILED,
                        "divergent barrier: the warps of a block are at "
                        "different aligned barriers",
                        {{"one", first.party}, {"another", arrival.party}});
  barrier.arrivals.push_back(arrival);

  Warp &warp = *arrival.warp;
  if (block.races)
    block.races->order.release(warp.index, arrival.lanes, barrier.clock);
  if (arrival.operation->mode == BarrierOperation::Arrive) {
    warp.resume(arrival.lanes);
  } else if (arrival.operation->mode != BarrierOperation::Sync) {
    barrier.voters += std::popcount(arrival.lanes);
    barrier.votes += std::popcount(
        arrival.lanes & warp.registers.predicate(arrival.operation->vote));
  }
}

void NamedBarriers::completeIfFull(Barrier &barrier) {
  if (barrier.arrivals.empty())
    return;
  unsigned threadCount = barrier.arrivals.front().threadCount;
  if (barrier.warpCount <
      (threadCount ? threadCount / warpSize : block.liveWarps))
    return;

  SharedClock clock;
  if (block.races) {
    if (!threadCount)
      barrier.clock.join(block.races->exitedThreads());
    clock = std::make_shared<Clock>(std::exchange(barrier.clock, {}));
  }
  for (const Arrival &arrival : barrier.arrivals) {
    BarrierOperation::Mode mode = arrival.operation->mode;
    if (mode == BarrierOperation::Arrive)
      continue;
    if (mode != BarrierOperation::Sync)
      for (unsigned lane : EachLane(arrival.lanes))
        arrival.warp->setDefined(arrival.operation->result, lane,
                                 mode == BarrierOperation::AllTrue
                                     ? barrier.votes == barrier.voters
                                     : barrier.votes);
    if (clock)
      block.races->order.adopt(arrival.warp->index, arrival.lanes, clock);
    arrival.warp->resume(arrival.lanes);
  }
  barrier.arrivals.clear();
  barrier.warpCount = barrier.voters = barrier.votes = 0;
}

void NamedBarriers::noteExit(Warp &warp) {
  admitIfWhole(warp);
  for (Barrier &barrier : barriers)
    completeIfFull(barrier);
}

static std::string describeCount(unsigned threadCount) {
  return threadCount ? concat(threadCount, " threads") : "all threads";
}

void NamedBarriers::reportMismatch(const Arrival &first,
                                   const Arrival &second) const {
  auto witness = [](const Arrival &arrival) {
    return Witness{concat("barrier ", arrival.id, " for ",
                          describeCount(arrival.threadCount)),
                   arrival.party};
  };
  block.launch.report(
      CUDA_ERROR_LAUNCH_FAILED,
      "divergent barrier: threads that must agree on a barrier do not",
      {witness(first), witness(second)});
}

std::string NamedBarriers::describeWaits() const {
  std::string text;
  for (const Barrier &barrier : barriers)
    if (!barrier.arrivals.empty())
      text += concat("\n  barrier ", barrier.arrivals.front().id, " expects ",
                     describeCount(barrier.arrivals.front().threadCount),
                     " and has ", barrier.warpCount * warpSize);
  return text;
}

} // namespace fuse::sim
