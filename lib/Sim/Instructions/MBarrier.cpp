//===- MBarrier.cpp - The mbarrier instructions ---------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/WarpAccess.h"

namespace fuse::sim {

using Caller = MBarrier::Caller;

static MBarrier &findBarrier(Caller caller, const Address &address) {
  return caller.warp.block.mbarriers.find(
      caller, evaluateAddress(caller.warp, caller.lane, address));
}

static uint32_t readCount(Caller caller, Register reg) {
  return caller.warp.registers.get<uint32_t>(reg, caller.lane);
}

template <typename Body>
static void emitForEachThread(Decoder &d, Body body) {
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    ++warp.block.mbarrierChanges;
    for (unsigned lane : EachLane(lanes))
      body(Caller{warp, lane});
  });
}

static void decodeInit(Decoder &d) {
  Address address = d.address(d.space());
  Register count = d.input(u32);
  emitForEachThread(d, [=](Caller caller) {
    caller.warp.block.mbarriers.initialize(
        caller, evaluateAddress(caller.warp, caller.lane, address),
        readCount(caller, count));
  });
}

static void decodeInvalidate(Decoder &d) {
  emitForEachThread(d, [address = d.address(d.space())](Caller caller) {
    caller.warp.block.mbarriers.invalidate(
        caller, evaluateAddress(caller.warp, caller.lane, address));
  });
}

static void decodeArrive(Decoder &d, bool drops) {
  bool expectsBytes = d.accept("expect_tx"),
       mustNotComplete = d.accept("noComplete");
  Register state = d.result(b64);
  Address address = d.address(d.space());
  if (expectsBytes || (d.hasOperand() && !mustNotComplete))
    d.requireChip(90);
  Register bytes = expectsBytes ? d.input(u32) : d.constant(0, u32);
  Register count =
      !expectsBytes && d.hasOperand() ? d.input(u32) : d.constant(1, u32);
  emitForEachThread(d, [=](Caller caller) {
    MBarrier &barrier = findBarrier(caller, address);
    if (expectsBytes)
      barrier.expectBytes(caller, readCount(caller, bytes));
    uint64_t before = barrier.arrive(caller, readCount(caller, count), drops);
    if (mustNotComplete && barrier.phase != uint32_t(before))
      caller.warp.fault(CUDA_ERROR_LAUNCH_FAILED, caller.lane,
                        "an arrival with .noComplete completed its phase");
    caller.warp.registers.setBits(state, caller.lane, before);
  });
}

static void decodeTransaction(Decoder &d, int64_t sign) {
  d.requireChip(90);
  Address address = d.address(d.space());
  Register bytes = d.input(u32);
  emitForEachThread(d, [=](Caller caller) {
    findBarrier(caller, address)
        .expectBytes(caller, sign * readCount(caller, bytes));
  });
}

/// Polls once for each set of lanes that ask the same question, and returns
/// those whose phase is over.
static LaneMask poll(Warp &warp, LaneMask lanes, const Address &address,
                     Register phase) {
  RaceChecker *races = warp.block.races.get();
  LaneMask succeeded = 0;
  while (lanes) {
    unsigned first = firstLane(lanes);
    LaneMask alike = lanes & warp.registers.lanesEqualTo(address.base, first) &
                     warp.registers.lanesEqualTo(phase, first);
    MBarrier &barrier = findBarrier({warp, first}, address);
    if (barrier.poll(warp.block, readCount({warp, first}, phase) % 2)) {
      succeeded |= alike;
      if (races)
        races->order.acquire(warp.index, alike, barrier.pastPhases());
    }
    lanes &= ~alike;
  }
  return succeeded;
}

static void decodeWait(Decoder &d, bool mayBlock) {
  if (mayBlock)
    d.requireChip(90);
  Register isOver = d.result(pred);
  Address address = d.address(d.space());
  // The low bit of an arrival's state is the parity of its phase.
  Register phase = d.input(d.accept("parity") ? b32 : b64).low();
  if (mayBlock && d.hasOperand())
    d.input(u32); // A hint for how long to block.
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    LaneMask succeeded = poll(warp, lanes, address, phase);
    warp.registers.setPredicate(isOver, succeeded, lanes);
    warp.noteMBarrierPoll(lanes, lanes & ~succeeded);
  });
}

static void decodeMBarrier(Decoder &d) {
  enum Action {
    Init,
    Invalidate,
    Arrive,
    Drop,
    Expect,
    Complete,
    Test,
    Try,
    PendingCount
  };
  d.requireChip(80);
  d.type({b64});
  if (d.accept("relaxed"))
    d.requireChip(90);
  acceptMemoryOrder(d);
  auto action = Action(
      d.expectOneOf({"init", "inval", "arrive", "arrive_drop", "expect_tx",
                     "complete_tx", "test_wait", "try_wait", "pending_count"}));
  switch (action) {
  case Init:
    return decodeInit(d);
  case Invalidate:
    return decodeInvalidate(d);
  case Arrive:
  case Drop:
    return decodeArrive(d, action == Drop);
  case Expect:
  case Complete:
    return decodeTransaction(d, action == Expect ? 1 : -1);
  case Test:
  case Try:
    return decodeWait(d, action == Try);
  case PendingCount:
    return lanewise(d, [](uint64_t state) -> uint32_t { return state >> 32; });
  }
}

std::span<const Opcode> mbarrierOpcodes() {
  static constexpr Opcode opcodes[] = {{"mbarrier", decodeMBarrier}};
  return opcodes;
}

} // namespace fuse::sim
