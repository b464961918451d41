//===- Atomic.cpp - atom and red ------------------------------------------===//
//
// Only the oldest running block touches global memory atomically (see
// BlockQueue.h), so plain loads and stores of the host are enough.
//
//===----------------------------------------------------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/WarpAccess.h"

namespace fuse::sim {
namespace {

struct Atomic {
  Reduction reduction;
  bool releases = false;
  /// Empty for `red`.
  std::vector<Register> results;
  Address address;
  /// `atom.cas` is an exchange that happens only if the old value is this.
  std::optional<Register> expected;
  std::vector<Register> operands;

  void run(Warp &warp, LaneMask lanes) const;

private:
  bool keepsJunk(const WarpAccess &access, unsigned lane) const;
  void check(const WarpAccess &access, unsigned lane) const;
  void update(const WarpAccess &access, unsigned lane) const;
};

} // namespace

/// Some bits of a shared word may be given a value while others have none.
/// Cooperative groups set up their barriers like that.
bool Atomic::keepsJunk(const WarpAccess &access, unsigned lane) const {
  return (reduction.op == Reduction::And || reduction.op == Reduction::Or) &&
         access.sharedLanes & laneBit(lane);
}

void Atomic::check(const WarpAccess &access, unsigned lane) const {
  RaceChecker &races = *access.warp.block.races;
  races.record(access.describe(lane));
  races.passMessage(access.describe(lane), /*reads=*/true);
  bool overwrites = reduction.op == Reduction::Exchange && !expected;
  if (!overwrites && !keepsJunk(access, lane) &&
      !access.locations[lane].isDefined(access.size))
    access.warp.fault(CUDA_ERROR_LAUNCH_FAILED, lane,
                      "uninitialised read: an atomic operation updates memory "
                      "that was never given a value");
}

void Atomic::update(const WarpAccess &access, unsigned lane) const {
  Warp &warp = access.warp;
  Reduction reduce = reduction;
  reduce.flushes = reduce.type == f32 && access.globalLanes & laneBit(lane);
  unsigned bytes = reduce.type.bytes();
  for (size_t i = 0; i < operands.size(); ++i) {
    Location location = access.locations[lane] + i * bytes;
    uint64_t old = 0, oldTwin = 0;
    std::memcpy(&old, location.data, bytes);
    std::memcpy(&oldTwin, location.twin, bytes);
    if (!expected || old == warp.registers.getBits(*expected, lane)) {
      uint64_t operand = warp.registers.getBits(operands[i], lane);
      uint64_t fresh = reduce(old, operand);
      uint64_t freshTwin =
          keepsJunk(access, lane) ? reduce(oldTwin, operand) : fresh;
      std::memcpy(location.twin, &freshTwin, bytes);
      std::memcpy(location.data, &fresh, bytes);
    }
    if (results.empty())
      continue;
    warp.twins.setBits(results[i], lane, oldTwin);
    warp.registers.setBits(results[i], lane, old);
  }
}

void Atomic::run(Warp &warp, LaneMask lanes) const {
  WarpAccess access(
      warp, address, lanes, reduction.type.bytes() * operands.size(),
      expected ? AccessKind::CompareAndSwap : AccessKind::AtomicWrite);
  if (LaneMask strays = lanes & ~(access.globalLanes | access.sharedLanes))
    warp.fault(CUDA_ERROR_INVALID_ADDRESS_SPACE, firstLane(strays),
               "an atomic operation needs global or shared memory");
  access.count(/*alsoAsLoad=*/true);
  if (access.globalLanes)
    warp.block.awaitTurn();
  if (!results.empty())
    warp.notePoll();
  if (warp.block.races && releases)
    warp.block.races->noteFence(warp, lanes);
  for (unsigned lane : EachLane(lanes)) {
    if (warp.block.races)
      check(access, lane);
    update(access, lane);
  }
}

static void decodeAtomic(Decoder &d) {
  bool returnsOld = d.mnemonic() == "atom";
  bool compares = returnsOld && d.accept("cas");
  Type type = d.type(
      {b16, b32, b64, u32, u64, s32, s64, f16, f16x2, bf16, bf16x2, f32, f64});
  unsigned count = acceptVectorSize(d);
  if (count > 1 || type.kind == Type::BFloat)
    d.requireChip(90);
  if (type.isFloat() && type.elementBits == 16)
    d.expect("noftz");

  Atomic atomic{};
  atomic.reduction = {compares ? Reduction::Exchange : expectReductionOp(d),
                      type};
  if (!atomic.reduction.isValid() || type.bytes() * count > 16)
    d.reject("the operation does not exist for this type");
  atomic.releases = acceptMemoryOrder(d).releases;
  if (returnsOld)
    atomic.results = d.results(type, count);
  atomic.address = d.address(d.space());
  if (compares)
    atomic.expected = d.input(type);
  atomic.operands = d.inputs(type, count);
  if (acceptCacheHints(d))
    d.input(b64);
  d.emitTransfer(
      [atomic](Warp &warp, LaneMask lanes) { atomic.run(warp, lanes); });
}

std::span<const Opcode> atomicOpcodes() {
  static constexpr Opcode opcodes[] = {{"atom", decodeAtomic},
                                       {"red", decodeAtomic}};
  return opcodes;
}

} // namespace fuse::sim
