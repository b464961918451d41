//===- MBarriers.cpp - The mbarriers of a block ---------------------------===//

#include "Machine/MBarriers.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/WarpAccess.h"

namespace fuse::sim {

void MBarrier::endPhaseIfDone() {
  if (pending || pendingBytes)
    return;
  ++phase;
  pending = expected;
  hasFailedOnce = false;
  completedClock.join(currentClock);
}

void MBarrier::countDown(Caller caller, Party party, uint32_t count) {
  Block &block = caller.warp.block;
  if (count == 0 || count > pending)
    block.launch.report(
        CUDA_ERROR_LAUNCH_FAILED,
        concat(count, " arrivals at an mbarrier that ", describe(),
               "; a wait must see a phase end before the next one starts"),
        {{"arrival", party}, {"initialised", creator}});
  if (block.races)
    block.races->order.release(caller.warp.index, laneBit(caller.lane),
                               currentClock);
  pending -= count;
  endPhaseIfDone();
}

uint64_t MBarrier::arrive(Caller caller, uint32_t count, bool drops) {
  uint64_t state = uint64_t(pending) << 32 | phase;
  if (drops)
    expected -= std::min(count, expected);
  countDown(caller, caller.warp.party(caller.lane), count);
  return state;
}

void MBarrier::expectBytes(Caller caller, int64_t bytes) {
  pendingBytes += bytes;
  if (std::abs(pendingBytes) > maxCount)
    caller.warp.fault(
        CUDA_ERROR_ILLEGAL_INSTRUCTION, caller.lane,
        concat("an mbarrier cannot expect ", pendingBytes, " bytes"));
  endPhaseIfDone();
}

void MBarrier::arriveAfterCopies(Caller caller, bool isCounted) {
  pending += !isCounted;
  Party party = caller.warp.party(caller.lane);
  caller.warp.block.noteIssue(party, sizeof(DeferredArrival));
  deferred.push_back({caller, party, caller.warp.copies.mark()});
}

void MBarrier::landOne(Block &block) {
  if (!deferred.empty()) {
    auto [caller, party, mark] = deferred.front();
    deferred.pop_front();
    block.noteCompletion(sizeof(DeferredArrival));
    caller.warp.copies.performThrough(caller.warp, caller.lane, mark);
    return countDown(caller, party, 1);
  }
  const BulkCopy &load = loads.front();
  load.perform(block);
  if (block.races) {
    ThreadOrder &order = block.races->order;
    if (!agent)
      agent = order.addAgent();
    Event landing = order.tick(*agent, currentClock);
    order.finishAsync(load.readTicket, landing);
    order.finishAsync(load.writeTicket, landing);
  }
  pendingBytes -= load.bytes;
  loads.pop_front();
  endPhaseIfDone();
}

bool MBarrier::poll(Block &block, unsigned parity) {
  auto canLand = [&] {
    return pending <= deferred.size() && !(deferred.empty() && loads.empty());
  };
  if (phase % 2 != parity || !canLand())
    return phase % 2 != parity;
  // Copies take time, so a kernel must be ready for its first poll to fail.
  if (block.races && !std::exchange(hasFailedOnce, true))
    return false;
  while (phase % 2 == parity && canLand())
    landOne(block);
  return phase % 2 != parity;
}

void MBarrier::requireIdle(const Block &block, std::string_view when) const {
  if (block.races && !loads.empty())
    block.launch.report(
        CUDA_ERROR_LAUNCH_FAILED,
        concat("missing wait: a bulk load is in flight when ", when),
        {{"issued", loads.front().issuer}, {"initialised", creator}});
}

std::string MBarrier::describe() const {
  return concat("is in phase ", phase, " and needs ", pending, " of ", expected,
                " arrivals and ", pendingBytes, " bytes");
}

/// The state is kept outside shared memory. This goes in its place, to show
/// whether something else has overwritten it.
static constexpr uint64_t signature = 0x726162'6d'65737566;

static Location accessObject(MBarrier::Caller caller, uint64_t address,
                             AccessKind kind) {
  auto [warp, lane] = caller;
  requireAligned(warp, lane, address, sizeof(signature), kind);
  Region region =
      findRegion(warp, lane, Space::Shared, address, sizeof(signature), kind);
  if (warp.block.races)
    warp.block.races->record({kind, warp.party(lane), address,
                              sizeof(signature),
                              reinterpret_cast<const std::byte *>(&signature)});
  return region.at(address);
}

void MBarriers::initialize(MBarrier::Caller caller, uint64_t address,
                           uint32_t count) {
  if (count == 0 || count > MBarrier::maxCount)
    caller.warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, caller.lane,
                      concat("an mbarrier cannot expect ", count, " arrivals"));
  accessObject(caller, address, AccessKind::Write)
      .assign(&signature, sizeof(signature));
  if (auto old = barriers.find(address); old != barriers.end())
    old->second.requireIdle(caller.warp.block,
                            "its mbarrier is initialised again");
  barriers.insert_or_assign(address,
                            MBarrier(count, caller.warp.party(caller.lane)));
}

void MBarriers::invalidate(MBarrier::Caller caller, uint64_t address) {
  accessObject(caller, address, AccessKind::Write);
  if (auto barrier = barriers.extract(address))
    barrier.mapped().requireIdle(caller.warp.block,
                                 "its mbarrier is invalidated");
}

MBarrier &MBarriers::find(MBarrier::Caller caller, uint64_t address) {
  Location object = accessObject(caller, address, AccessKind::AtomicWrite);
  auto barrier = barriers.find(address);
  if (barrier == barriers.end() ||
      std::memcmp(object.data, &signature, sizeof(signature)) != 0)
    caller.warp.fault(CUDA_ERROR_LAUNCH_FAILED, caller.lane,
                      concat("the mbarrier at shared address ",
                             Hex{address - windowOf(Space::Shared)},
                             " is not initialised, or has been overwritten"));
  return barrier->second;
}

void MBarriers::requireIdle(const Block &block) const {
  for (const auto &[address, barrier] : barriers)
    barrier.requireIdle(block, "the block ends");
}

std::string MBarriers::describe() const {
  std::string text;
  for (const auto &[address, barrier] : barriers)
    text +=
        concat("\n  the mbarrier at ", Hex{address - windowOf(Space::Shared)},
               " ", barrier.describe());
  return text;
}

} // namespace fuse::sim
