//===- BlockQueue.h - Hands the blocks of a grid to host threads ----------===//
//
// Blocks have positions in a launch order. Anything whose outcome depends on
// the order of blocks, such as a global atomic, first waits until every earlier
// block has ended. The results are then those of running the blocks one by one,
// however many host threads there are.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_BLOCKQUEUE_H
#define FUSE_SIM_MACHINE_BLOCKQUEUE_H

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <vector>

namespace fuse::sim {

class BlockQueue {
public:
  /// With a \p seed, the launch order is a shuffle of the blocks.
  BlockQueue(uint64_t blockCount, std::optional<uint64_t> seed);

  /// Returns the next position, or nothing if the launch is over.
  std::optional<uint64_t> take();
  uint64_t blockAt(uint64_t position) const;
  void awaitTurn(uint64_t position);
  void finish(uint64_t position);

  /// Keeps the failure with the earliest position.
  void fail(uint64_t position, std::exception_ptr error);
  /// Whether an earlier block has failed.
  bool isAbandoned(uint64_t position) const { return firstFailure < position; }
  void rethrowFailure() const;

  uint64_t size() const { return blockCount; }
  uint64_t countFinished() const { return finished; }

private:
  const uint64_t blockCount;
  const std::optional<uint64_t> seed;

  std::mutex mutex;
  std::condition_variable blockEnded;
  uint64_t next = 0;
  /// In ascending order.
  std::vector<uint64_t> running;
  std::atomic<uint64_t> finished = 0;
  std::atomic<uint64_t> firstFailure = UINT64_MAX;
  std::exception_ptr failure;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_BLOCKQUEUE_H
