//===- Barrier.cpp - Barriers and fences ----------------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Modifiers.h"
#include "Machine/Block.h"
#include "Machine/RaceChecker.h"

namespace fuse::sim {

static void decodeWarpSync(Decoder &d) {
  d.expect("sync");
  Register members = d.input(b32);
  d.emitEffect(
      [=](Warp &warp, LaneMask lanes) { warp.synchronize(lanes, members); });
}

static BarrierOperation::Mode expectMode(Decoder &d) {
  if (!d.accept("red"))
    return BarrierOperation::Mode(d.expectOneOf({"sync", "arrive"}));
  return BarrierOperation::Mode(BarrierOperation::CountTrue +
                                d.expectOneOf({"popc", "and", "or"}));
}

static void decodeBarrier(Decoder &d) {
  if (d.mnemonic() == "bar" && d.accept("warp"))
    return decodeWarpSync(d);
  d.accept("cta");
  BarrierOperation operation;
  operation.isAligned = d.mnemonic() == "bar" || d.accept("aligned");
  if (operation.isAligned)
    d.instruction.gather = Instruction::Gather::LiveLanes;
  operation.mode = expectMode(d);
  bool reduces = operation.mode >= BarrierOperation::CountTrue;
  if (reduces)
    operation.result = d.result(
        d.type({operation.mode == BarrierOperation::CountTrue ? u32 : pred}));
  operation.id = d.input(u32);
  if (operation.mode == BarrierOperation::Arrive ||
      (d.hasOperand() && !d.atPredicate()))
    operation.threadCount = d.input(u32);
  if (reduces)
    operation.vote = d.input(pred);
  d.emitEffect([operation](Warp &warp, LaneMask lanes) {
    ++warp.block.counters.barriers;
    warp.block.barriers.arrive(warp, lanes, operation);
  });
}

static void decodeProxyFence(Decoder &d) {
  if (d.accept("alias"))
    return d.emitNothing();
  d.requireChip(90);
  if (d.accept("tensormap::generic")) {
    // Tensor maps are read afresh by every copy.
    acceptMemoryOrder(d);
    if (d.hasOperand()) {
      d.address(Space::Generic);
      d.literal(128, 128);
    }
    return d.emitNothing();
  }
  d.expect("async");
  d.space();
  d.emitEffect([](Warp &warp, LaneMask lanes) {
    if (warp.block.races)
      warp.block.races->order.fenceProxy(warp.index, lanes);
  });
}

/// Memory is sequentially consistent here, so only the race checker cares.
static void decodeFence(Decoder &d) {
  if (d.accept("proxy"))
    return decodeProxyFence(d);
  d.accept("gl");
  acceptMemoryOrder(d);
  if (d.accept("mbarrier_init"))
    return d.emitNothing();
  d.emitEffect([](Warp &warp, LaneMask lanes) {
    if (warp.block.races)
      warp.block.races->noteFence(warp, lanes);
  });
}

std::span<const Opcode> barrierOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"bar", decodeBarrier},
      {"barrier", decodeBarrier},
      {"fence", decodeFence},
      {"membar", decodeFence},
  };
  return opcodes;
}

} // namespace fuse::sim
