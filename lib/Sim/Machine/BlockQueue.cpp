//===- BlockQueue.cpp - Hands the blocks of a grid to host threads --------===//

#include "Machine/BlockQueue.h"

#include "Support/Bits.h"

#include <bit>

namespace fuse::sim {

BlockQueue::BlockQueue(uint64_t blockCount, std::optional<uint64_t> seed)
    : blockCount(blockCount), seed(seed) {}

/// A Feistel network permutes the numbers below a power of four with no table.
/// Applied again until the result is a block, it permutes the blocks.
uint64_t BlockQueue::blockAt(uint64_t position) const {
  if (!seed)
    return position;
  unsigned halfBits = (std::bit_width(blockCount) + 1) / 2;
  uint64_t mask = lowBits(halfBits);
  do {
    for (uint64_t round = 0; round < 4; ++round) {
      uint64_t low = position & mask, key = scramble(*seed) + (round << 32);
      position = low << halfBits |
                 ((position >> halfBits) ^ (scramble(key + low) & mask));
    }
  } while (position >= blockCount);
  return position;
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
