//===- CopyGroups.cpp - The copies that a warp's threads have in flight ---===//

#include "Machine/CopyGroups.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"

namespace fuse::sim {

static void finishFor(Block &block, unsigned thread, Ticket ticket) {
  if (block.races)
    block.races->order.finishAsync(ticket, block.races->order.now(thread));
}

WarpCopies::Batch &WarpCopies::add(Warp &warp, LaneMask lanes, unsigned size) {
  warp.block.noteIssue(warp.party(firstLane(lanes)), sizeof(Batch));
  if (spare.empty())
    spare.emplace_back();
  pending.splice(pending.end(), spare, spare.begin());
  Batch &batch = pending.back();
  batch.lanes = lanes;
  batch.size = size;
  batch.serial = issued++;
  batch.groups = committed;
  return batch;
}

void WarpCopies::commit(LaneMask lanes) {
  for (unsigned lane = 0; lane < warpSize; ++lane)
    committed[lane] += (lanes & laneBits[lane]) != 0;
}

static void performLane(const WarpCopies::Batch &batch, unsigned lane) {
  Location to = batch.to[lane];
  unsigned readSize = batch.readSizes[lane];
  if (readSize == chunkBytes) // A constant size makes this one move.
    return to.copyFrom(batch.from[lane], chunkBytes);
  to.clear(batch.size);
  if (readSize)
    to.copyFrom(batch.from[lane], readSize);
}

template <typename Choose>
void WarpCopies::perform(Warp &warp, Choose choose) {
  for (auto next = pending.begin(); next != pending.end();) {
    auto batch = next++;
    LaneMask lanes = batch->lanes & choose(*batch);
    forEachLane(lanes, [&](unsigned lane) { performLane(*batch, lane); });
    if (warp.block.races)
      for (unsigned lane : EachLane(lanes))
        finishFor(warp.block, warp.thread(lane), batch->tickets[lane]);
    batch->lanes &= ~lanes;
    if (batch->lanes)
      continue;
    spare.splice(spare.begin(), pending, batch);
    warp.block.noteCompletion(sizeof(Batch));
  }
}

void WarpCopies::wait(Warp &warp, LaneMask lanes, uint32_t keep) {
  perform(warp, [&](const Batch &batch) {
    LaneMask covered = 0;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      covered |= laneBits[lane] &
                 -LaneMask(committed[lane] - batch.groups[lane] > keep);
    return covered & lanes;
  });
}

void WarpCopies::performThrough(Warp &warp, unsigned lane, uint64_t mark) {
  perform(warp, [&](const Batch &batch) {
    return batch.serial < mark ? laneBit(lane) : 0;
  });
}

void BulkStores::wait(Block &block, unsigned thread, uint32_t keep,
                      bool onlyReads) {
  auto isCovered = [&](uint32_t group) { return committed - group > keep; };
  auto store = pending.begin();
  for (; store != pending.end() && isCovered(store->group); ++store) {
    store->copy.perform(block);
    finishFor(block, thread, store->copy.readTicket);
    if (block.races)
      unconfirmed.emplace_back(store->copy.writeTicket, store->group);
  }
  pending.erase(pending.begin(), store);
  if (onlyReads)
    return;
  auto write = unconfirmed.begin();
  for (; write != unconfirmed.end() && isCovered(write->second); ++write)
    finishFor(block, thread, write->first);
  unconfirmed.erase(unconfirmed.begin(), write);
}

void BulkStores::finish(Block &block) {
  for (const Store &store : pending) {
    if (block.races)
      block.launch.report(
          CUDA_ERROR_LAUNCH_FAILED,
          "missing wait: the block ends while a bulk store may still "
          "read its shared memory",
          {{"issued", store.copy.issuer}});
    store.copy.perform(block);
  }
}

} // namespace fuse::sim
