//===- AsyncCopy.cpp - cp.async -------------------------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/WarpAccess.h"

namespace fuse::sim {
namespace {

struct AsyncCopy {
  Address to, from;
  unsigned size;
  /// The number of bytes to read, or a predicate that says to read none.
  Register limit;

  void run(Warp &warp, LaneMask lanes) const;

private:
  unsigned readSize(const Warp &warp, unsigned lane) const;
};

} // namespace

unsigned AsyncCopy::readSize(const Warp &warp, unsigned lane) const {
  uint64_t value = warp.registers.getBits(limit, lane);
  if (limit.isPredicate())
    return value ? 0 : size;
  if (value > size)
    warp.fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, lane,
               concat("a copy of ", size, " bytes cannot read ", value));
  return value;
}

static Ticket recordCopy(const WarpAccess &target, const WarpAccess &source,
                         unsigned lane, unsigned readSize) {
  RaceChecker &races = *target.warp.block.races;
  Access read = source.describe(lane), write = target.describe(lane);
  read.ticket = write.ticket = races.order.startAsync();
  read.size = readSize;
  std::byte value[chunkBytes] = {};
  if (readSize)
    std::memcpy(value, source.locations[lane].data, readSize);
  write.value = value;
  races.record(read);
  races.record(write);
  return write.ticket;
}

void AsyncCopy::run(Warp &warp, LaneMask lanes) const {
  WarpCopies::Batch &batch = warp.copies.add(warp, lanes, size);
  Lanes<uint8_t> &readSizes = batch.readSizes;
  LaneMask whole = 0, partial = 0;
  // Nearly always, all lanes read the same amount.
  for (LaneMask rest = lanes; rest;) {
    unsigned bytes = readSize(warp, firstLane(rest));
    LaneMask alike = rest & warp.registers.lanesEqualTo(limit, firstLane(rest));
    if (rest == lanes)
      readSizes.fill(bytes);
    else
      for (unsigned lane : EachLane(alike))
        readSizes[lane] = bytes;
    if (bytes)
      (bytes == size ? whole : partial) |= alike;
    rest &= ~alike;
  }
  // Only the bytes that are read need to exist.
  warp.requireDefined(from.base, whole | partial, "an address");
  WarpAccess source(warp, from, whole, size, AccessKind::Read);
  for (unsigned lane : EachLane(partial))
    source.addPartialLane(lane, readSizes[lane]);
  WarpAccess target(warp, to, lanes, size, AccessKind::Write);
  source.count();
  target.count();

  batch.to = target.locations;
  batch.from = source.locations;
  forEachLane(whole, [&](unsigned lane) {
    __builtin_prefetch(source.locations[lane].data, 0, /*locality=*/2);
  });
  if (warp.block.races)
    for (unsigned lane : EachLane(lanes))
      batch.tickets[lane] = recordCopy(target, source, lane, readSizes[lane]);
}

static void decodeCopy(Decoder &d) {
  bool bypassesL1 = d.expectOneOf({"ca", "cg"});
  if (d.space() != Space::Shared || d.space() != Space::Global)
    d.reject("expected .shared.global");
  AsyncCopy copy{d.address(Space::Shared),
                 d.addressOfSomeLanes(Space::Global),
                 unsigned(d.literal(bypassesL1 ? 16 : 4, 16)),
                 {}};
  if (!std::has_single_bit(copy.size))
    d.reject("the size must be 4, 8 or 16");
  bool hasPolicy = acceptCacheHints(d);
  copy.limit = d.countOperandsLeft() > hasPolicy
                   ? d.input(d.atPredicate() ? pred : u32)
                   : d.constant(copy.size, u32);
  if (hasPolicy)
    d.input(b64);
  d.emitEffect([copy](Warp &warp, LaneMask lanes) { copy.run(warp, lanes); });
}

static void emitGroupOperation(Decoder &d, bool commits,
                               std::optional<uint32_t> keep) {
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    if (commits)
      warp.copies.commit(lanes);
    if (keep)
      warp.copies.wait(warp, lanes, *keep);
  });
}

static void decodeArriveAfterCopies(Decoder &d) {
  d.expect("arrive");
  d.type({b64});
  bool isCounted = d.accept("noinc");
  Address address = d.address(d.space());
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    ++warp.block.mbarrierChanges;
    for (unsigned lane : EachLane(lanes))
      warp.block.mbarriers
          .find({warp, lane}, evaluateAddress(warp, lane, address))
          .arriveAfterCopies({warp, lane}, isCounted);
  });
}

static void decodeAsync(Decoder &d) {
  d.expect("async");
  d.requireChip(80);
  if (d.accept("bulk"))
    decodeBulkCopy(d);
  else if (d.accept("commit_group"))
    emitGroupOperation(d, /*commits=*/true, std::nullopt);
  else if (d.accept("wait_group"))
    emitGroupOperation(d, /*commits=*/false, d.literal(0, INT32_MAX));
  else if (d.accept("wait_all"))
    emitGroupOperation(d, /*commits=*/true, 0);
  else if (d.accept("mbarrier"))
    decodeArriveAfterCopies(d);
  else
    decodeCopy(d);
}

std::span<const Opcode> asyncCopyOpcodes() {
  static constexpr Opcode opcodes[] = {{"cp", decodeAsync}};
  return opcodes;
}

} // namespace fuse::sim
