//===- Block.cpp - Schedules the warps of one thread block ----------------===//

#include "Machine/Block.h"

#include "Machine/BlockQueue.h"
#include "Machine/RaceChecker.h"
#include "Support/Bits.h"

#include <algorithm>

namespace fuse::sim {

/// The instructions that a warp may run before the next gets its turn.
static constexpr uint32_t timeSlice = 4096;
/// Polling warps are compared with their earlier state after this many rounds.
static constexpr unsigned roundsPerComparison = 60;
/// Enough to fill shared memory one word at a time.
static constexpr size_t maxBytesInFlight = 128 << 20;

Block::Block(const Launch &launch, BlockQueue &queue, GridLedger &ledger)
    : launch(launch), queue(queue), sharedStorage(launch.options.check) {
  while (warps.size() * warpSize < launch.blockSize.volume())
    warps.emplace_back(*this, warps.size());
  warpgroups.resize(divideCeil(warps.size(), Warpgroup::size));
  if (launch.options.check)
    races = std::make_unique<RaceChecker>(launch, ledger);
}

Block::~Block() = default;

/// Cooperative groups keep scratch in the shared memory that the driver
/// reserves. For a kernel that never asks where that is, it is out of bounds.
static uint32_t usableReservedBytes(const Kernel &kernel) {
  bool asks =
      std::ranges::any_of(kernel.specialRegisters, [](const auto &entry) {
        return entry.first.starts_with("%reserved_smem");
      });
  return asks ? Chip::reservedSharedBytes : 0;
}

void Block::reset() {
  index = queue.blockAt(position);
  coordinates = launch.gridSize.positionOf(index);
  randomState = scramble(launch.options.seed) + index;
  hasTurn = false;
  steps = bytesInFlight = 0;

  uint32_t reserved = usableReservedBytes(launch.kernel);
  sharedStorage.reset(reserved + launch.kernel.staticSharedBytes +
                      launch.dynamicSharedBytes);
  sharedMemory = {windowOf(Space::Shared) + Chip::reservedSharedBytes -
                      reserved,
                  sharedStorage.size(), sharedStorage.start(), Space::Shared};
  if (races)
    races->reset(warps.size());
  barriers.reset();
  mbarriers.reset();
  for (Warpgroup &warpgroup : warpgroups)
    warpgroup.reset();
  spareRegisters = 0;
  schedule.clear();
  for (Warp &warp : warps) {
    warp.reset();
    schedule.push_back(&warp);
  }
  liveWarps = warps.size();
}

uint64_t Block::nextRandom() { return randomState = scramble(randomState); }

Block::Round Block::runRound() {
  if (races)
    for (size_t left = schedule.size(); left > 1; --left)
      std::swap(schedule[left - 1], schedule[nextRandom() % left]);

  Round round = Round::NothingRan;
  for (Warp *warp : schedule) {
    if (!warp->paths.canRun())
      continue;
    steps += warp->run(races ? timeSlice >> nextRandom() % 8 : timeSlice);
    if (steps > launch.options.budget)
      reportBudget(*warp);
    round = std::min(round,
                     warp->isStalled() ? Round::OnlyPolled : Round::Progressed);
  }
  return round;
}

void Block::run(uint64_t position) {
  this->position = position;
  reset();
  // Warps that only poll are stuck once they come back to an earlier state.
  unsigned idleRounds = 0;
  uint64_t idleState = 0;
  while (liveWarps) {
    if (queue.isAbandoned(position))
      return;
    Round round = runRound();
    if (round == Round::NothingRan)
      reportDeadlock();
    if (round == Round::Progressed) {
      idleRounds = idleState = 0;
    } else if (++idleRounds % roundsPerComparison == 0) {
      if (uint64_t state = hashState();
          std::exchange(idleState, state) == state)
        reportDeadlock();
    }
  }
  finish();
}

void Block::finish() {
  for (Warp &warp : warps)
    for (BulkStores &stores : warp.bulkStores)
      stores.finish(*this);
  if (races) {
    mbarriers.requireIdle(*this);
    awaitTurn();
    races->finish(index);
  }
}

void Block::awaitTurn() {
  if (!std::exchange(hasTurn, true))
    queue.awaitTurn(position);
}

void Block::noteExit(Warp &warp) {
  if (!warp.paths.liveLanes())
    --liveWarps;
  barriers.noteExit(warp);
}

void Block::noteIssue(Party issuer, size_t bytes) {
  bytesInFlight += bytes;
  if (bytesInFlight > maxBytesInFlight)
    launch.report(CUDA_ERROR_LAUNCH_FAILED,
                  "missing wait: the block has more asynchronous operations in "
                  "flight than the simulator keeps",
                  {{"issued", issuer}});
}

uint64_t Block::hashState() const {
  uint64_t hash = mbarrierChanges;
  for (const Warp &warp : warps)
    hash = scramble(hash + warp.hashState());
  return hash;
}

void Block::reportDeadlock() const {
  // Lanes that wait for the rest of their own warp hold up everyone else.
  for (const Warp &warp : warps) {
    const std::vector<Path> &parked = warp.paths.parked();
    if (parked.size() > 1 && !warp.paths.canRun())
      launch.report(
          CUDA_ERROR_LAUNCH_TIMEOUT,
          "deadlock at a divergent barrier or warp-wide instruction: the "
          "lanes of a warp wait for each other in different places",
          warp.describeWaits());
  }
  std::vector<Witness> waits;
  for (const Warp &warp : warps)
    std::ranges::move(warp.describeWaits(), std::back_inserter(waits));
  launch.report(CUDA_ERROR_LAUNCH_TIMEOUT,
                concat("deadlock: no thread of the block can go on",
                       barriers.describeWaits(), mbarriers.describe()),
                waits);
}

void Block::reportBudget(const Warp &warp) const {
  warp.fault(CUDA_ERROR_LAUNCH_TIMEOUT,
             firstLane(warp.paths.liveLanes()) % warpSize,
             concat("a block used up its budget of ", launch.options.budget,
                    " warp instructions and may never end; FUSE_SIM_BUDGET "
                    "changes the budget"));
}

} // namespace fuse::sim
