//===- BlockQueue.cpp - Hands the blocks of a grid to host threads --------===//

#include "Machine/BlockQueue.h"

#include "Support/Bits.h"

#include <numeric>

namespace fuse::sim {

BlockQueue::BlockQueue(uint64_t blockCount, std::optional<uint64_t> seed)
    : blockCount(blockCount) {
  if (!seed)
    return;
  // Any stride that is coprime to the count visits every block, with no table.
  offset = scramble(*seed) % blockCount;
  stride = scramble(~*seed) % blockCount;
  while (std::gcd(stride, blockCount) != 1)
    ++stride;
}

uint64_t BlockQueue::blockAt(uint64_t position) const {
  return (__uint128_t(position) * stride + offset) % blockCount;
}

std::optional<uint64_t> BlockQueue::take() {
  std::lock_guard lock(mutex);
  if (next == blockCount || failure)
    return std::nullopt;
  return running.emplace_back(next++);
}

void BlockQueue::awaitTurn(uint64_t position) {
  std::unique_lock lock(mutex);
  blockEnded.wait(lock, [&] { return running.front() == position; });
}

void BlockQueue::finish(uint64_t position) {
  std::lock_guard lock(mutex);
  std::erase(running, position);
  ++finished;
  blockEnded.notify_all();
}

void BlockQueue::fail(uint64_t position, std::exception_ptr error) {
  std::lock_guard lock(mutex);
  if (position < firstFailure) {
    firstFailure = position;
    failure = std::move(error);
  }
}

void BlockQueue::rethrowFailure() const {
  if (failure)
    std::rethrow_exception(failure);
}

} // namespace fuse::sim
