//===- BulkCopy.cpp - A copy that the TMA unit makes ----------------------===//

#include "Machine/BulkCopy.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/Traffic.h"

namespace fuse::sim {

/// Calls `visit(sharedAddress, offset, size)` for each piece of \p run that the
/// swizzle keeps together.
template <typename Visit>
static void forEachChunk(const BulkCopy::Run &run, unsigned swizzleBytes,
                         Visit visit) {
  if (swizzleBytes == chunkBytes)
    return visit(run.sharedAddress, 0, run.size);
  for (uint32_t offset = 0; offset < run.size;) {
    uint64_t address = run.sharedAddress + offset;
    uint32_t size = std::min<uint32_t>(chunkBytes - address % chunkBytes,
                                       run.size - offset);
    visit(swizzle(address, swizzleBytes), offset, size);
    offset += size;
  }
}

static void count(const BulkCopy &copy, Counters &counters) {
  uint64_t sectors = 0, previous = 0;
  for (const BulkCopy::Run &run : copy.runs) {
    if (!run.farAddress || spaceOf(run.farAddress) != Space::Global)
      continue;
    uint64_t first = run.farAddress / sectorBytes;
    uint64_t last = (run.farAddress + run.size - 1) / sectorBytes;
    sectors += last - first + (first != previous);
    previous = last;
  }
  if (copy.isLoad || copy.reduction)
    countGlobalRequest(counters, /*isStore=*/false, sectors);
  if (!copy.isLoad)
    countGlobalRequest(counters, /*isStore=*/true, sectors);
}

static size_t footprintOf(const BulkCopy &copy) {
  return sizeof(copy) + copy.runs.size() * sizeof(BulkCopy::Run);
}

void BulkCopy::start(Block &block) {
  block.noteIssue(issuer, footprintOf(*this));
  count(*this, block.counters);
  RaceChecker *races = block.races.get();
  if (!races)
    return;
  readTicket = races->order.startAsync();
  writeTicket = races->order.startAsync();
  AccessKind writeKind =
      reduction ? AccessKind::AtomicWrite : AccessKind::Write;
  auto record = [&](AccessKind kind, uint64_t address, uint32_t size,
                    const std::byte *value) {
    races->record({kind, issuer, address, size, value,
                   isWrite(kind) ? writeTicket : readTicket,
                   /*usesAsyncProxy=*/true});
  };
  for (const Run &run : runs) {
    forEachChunk(
        run, swizzleBytes,
        [&](uint64_t address, uint32_t offset, uint32_t size) {
          record(isLoad ? writeKind : AccessKind::Read, address, size, nullptr);
          if (!run.farAddress)
            return;
          if (isLoad)
            return record(AccessKind::Read, run.farAddress + offset, size,
                          nullptr);
          Location source = block.sharedMemory.at(address);
          if (!source.isDefined(size))
            block.launch.report(
                CUDA_ERROR_LAUNCH_FAILED,
                concat("uninitialised read: a bulk store reads shared address ",
                       Hex{address - windowOf(Space::Shared)},
                       ", which holds no defined value"),
                {{"at", issuer}});
          record(writeKind, run.farAddress + offset, size, source.data);
        });
  }
}

static void fillWithNaN(Location target, uint32_t size) {
  // Repeated, this is a NaN in every floating-point format.
  constexpr uint16_t pattern = 0x7ff7;
  for (uint32_t offset = 0; offset < size; offset += sizeof(pattern))
    (target + offset).assign(&pattern, sizeof(pattern));
}

static void reduceInto(Location target, Location source, uint32_t size,
                       Reduction reduce) {
  unsigned bytes = reduce.type.bytes();
  for (uint32_t offset = 0; offset < size; offset += bytes) {
    uint64_t operand = 0, old = 0, oldTwin = 0;
    std::memcpy(&operand, source.data + offset, bytes);
    std::memcpy(&old, target.data + offset, bytes);
    std::memcpy(&oldTwin, target.twin + offset, bytes);
    uint64_t fresh = reduce(old, operand), freshTwin = reduce(oldTwin, operand);
    std::memcpy(target.twin + offset, &freshTwin, bytes);
    std::memcpy(target.data + offset, &fresh, bytes);
  }
}

/// The rows of a box lie far apart, where the host does not read ahead.
static void prefetch(const BulkCopy::Run &run) {
  constexpr uint32_t lineBytes = 64, mostBytes = 256;
  if (run.farAddress)
    for (uint32_t at = 0; at <= std::min(run.size, mostBytes); at += lineBytes)
      __builtin_prefetch(run.far.data + at);
}

void BulkCopy::perform(Block &block) const {
  constexpr ptrdiff_t runsAhead = 6;
  block.noteCompletion(footprintOf(*this));
  if (reduction)
    block.awaitTurn();
  for (const Run &run : runs) {
    if (&runs.back() - &run >= runsAhead)
      prefetch((&run)[runsAhead]);
    forEachChunk(
        run, swizzleBytes,
        [&](uint64_t address, uint32_t offset, uint32_t size) {
          Location near = block.sharedMemory.at(address);
          if (!run.farAddress)
            return fillsWithNaN ? fillWithNaN(near, size) : near.clear(size);
          Location to = isLoad ? near : run.far + offset;
          Location from = isLoad ? run.far + offset : near;
          if (reduction)
            reduceInto(to, from, size, *reduction);
          else if (size == chunkBytes) // A constant size makes this one move.
            to.copyFrom(from, chunkBytes);
          else
            to.copyFrom(from, size);
        });
  }
}

} // namespace fuse::sim
