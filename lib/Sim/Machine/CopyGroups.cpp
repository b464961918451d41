//===- CopyGroups.cpp - The copies that a warp's threads have in flight ---===//

#include "Machine/CopyGroups.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"

namespace fuse::sim {

static void finishFor(Block &block, unsigned thread, Ticket ticket) {
  if (block.races)
    block.races->order.finishAsync(ticket, block.races->order.now(thread));
}

void ThreadCopies::wait(Block &block, unsigned thread, uint32_t keep) {
  size_t count = 0;
  while (count < pending.size() && committed - pending[count].group > keep)
    ++count;
  performThrough(block, thread, performed + count);
}

void ThreadCopies::performThrough(Block &block, unsigned thread,
                                  uint64_t mark) {
  if (mark <= performed)
    return;
  auto end = pending.begin() + (mark - performed);
  for (const Copy &copy : std::span(pending.begin(), end)) {
    if (copy.readSize == chunkBytes) {
      copy.to.copyFrom(copy.from, chunkBytes);
    } else {
      copy.to.clear(copy.size);
      if (copy.readSize)
        copy.to.copyFrom(copy.from, copy.readSize);
    }
    finishFor(block, thread, copy.ticket);
  }
  pending.erase(pending.begin(), end);
  performed = mark;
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
