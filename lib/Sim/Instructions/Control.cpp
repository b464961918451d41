//===- Control.cpp - Branches, exits and traps ----------------------------===//

#include "Decode/Symbols.h"
#include "Instructions/InstructionSet.h"
#include "Machine/Warp.h"

namespace fuse::sim {

static uint32_t bindLabel(Decoder &d, std::string_view name) {
  std::optional<uint32_t> target = d.symbols.findLabel(name);
  if (!target)
    d.reject("there is no label '", name, "'");
  d.instruction.fallsThrough = false;
  return d.instruction.branchTargets.emplace_back(*target);
}

static void decodeBranch(Decoder &d) {
  d.accept("uni");
  uint32_t target = bindLabel(d, d.takeOperand().name);
  d.emitEffect(
      [=](Warp &warp, LaneMask lanes) { warp.paths.jump(lanes, target); });
}

static void decodeIndexedBranch(Decoder &d) {
  d.expect("idx");
  d.accept("uni");
  Register index = d.input(u32);
  const auto *labels = d.symbols.findBranchTargets(d.takeOperand().name);
  if (!labels)
    d.reject("expected the name of a .branchtargets list");
  for (std::string_view label : *labels)
    bindLabel(d, label);
  d.emitEffect(
      [=, targets = d.instruction.branchTargets](Warp &warp, LaneMask lanes) {
        for (unsigned lane : EachLane(lanes)) {
          auto choice = warp.registers.get<uint32_t>(index, lane);
          if (choice >= targets.size())
            warp.fault(
                CUDA_ERROR_INVALID_PC, lane,
                concat("a branch to target ", choice, " of ", targets.size()));
          warp.paths.jump(laneBit(lane), targets[choice]);
        }
      });
}

static void decodeExit(Decoder &d) {
  d.instruction.fallsThrough = false;
  d.emitEffect([](Warp &warp, LaneMask lanes) { warp.exit(lanes); });
}

static void decodeTrap(Decoder &d) {
  d.instruction.fallsThrough = false;
  d.emitEffect([](Warp &warp, LaneMask lanes) {
    warp.fault(CUDA_ERROR_LAUNCH_FAILED, firstLane(lanes), "a thread trapped");
  });
}

static void decodeSleep(Decoder &d) {
  d.input(d.type({u32}));
  d.emitEffect([](Warp &warp, LaneMask) { warp.notePoll(); });
}

/// Launches never overlap, so a grid has nothing to wait for.
static void decodeGridDependency(Decoder &d) {
  d.requireChip(90);
  d.expectOneOf({"launch_dependents", "wait"});
  d.emitNothing();
}

std::span<const Opcode> controlOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"bra", decodeBranch},
      {"brx", decodeIndexedBranch},
      {"exit", decodeExit},
      {"trap", decodeTrap},
      {"brkpt", decodeTrap},
      {"nanosleep", decodeSleep},
      {"griddepcontrol", decodeGridDependency},
  };
  return opcodes;
}

} // namespace fuse::sim
