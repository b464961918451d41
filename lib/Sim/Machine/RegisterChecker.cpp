//===- RegisterChecker.cpp - Checks how a warp uses its registers ---------===//

#include "Machine/RegisterChecker.h"

#include "Machine/Block.h"
#include "Support/Bits.h"

namespace fuse::sim {

void RegisterChecker::reset() {
  origins.clear();
  holds.clear();
}

LaneMask RegisterChecker::findUndefined(Register reg) const {
  if (reg.isPredicate())
    return warp.registers.predicate(reg) ^ warp.twins.predicate(reg);
  if (reg.isWide())
    return findUndefined(reg.low()) | findUndefined(reg.high());
  const uint32_t *row = warp.registers.row(reg), *twin = warp.twins.row(reg);
  auto significant = uint32_t(lowBits(reg.bits));
  LaneMask lanes = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    lanes |= (row[lane] ^ twin[lane]) & significant ? laneBits[lane] : 0;
  return lanes;
}

void RegisterChecker::requireDefined(Register reg, LaneMask lanes,
                                     std::string_view use) const {
  LaneMask undefined = findUndefined(reg) & lanes;
  if (!undefined)
    return;
  std::vector<Witness> witnesses = {{"used", warp.party(firstLane(undefined))}};
  auto origin = origins.find(reg.offset);
  if (origin != origins.end())
    witnesses.push_back({"read", origin->second});
  warp.block.launch.report(
      CUDA_ERROR_LAUNCH_FAILED,
      concat("uninitialised read: ", use, " depends on ",
             origin != origins.end() ? "memory" : "a register",
             " that was never given a value"),
      witnesses);
}

void RegisterChecker::noteOrigins(const Instruction &instruction,
                                  LaneMask lanes) {
  for (Register result : instruction.results) {
    LaneMask undefined = findUndefined(result) & lanes;
    if (!undefined)
      continue;
    if (instruction.kind == Instruction::Kind::Transfer) {
      origins[result.offset] = warp.party(firstLane(undefined));
      continue;
    }
    std::optional<Party> origin;
    for (Register input : instruction.inputs)
      if (!origin && origins.contains(input.offset) && findUndefined(input))
        origin = origins[input.offset];
    if (origin)
      origins[result.offset] = *origin;
  }
}

void RegisterChecker::runPure(const Instruction &instruction, LaneMask active) {
  LaneMask written = 0;
  for (RegisterFile file : {warp.registers, warp.twins}) {
    LaneMask lanes = active & file.predicate(instruction.guard);
    if (lanes)
      instruction.action->run(warp, file, lanes);
    written |= lanes;
  }
  noteOrigins(instruction, written);
}

void RegisterChecker::runEffect(const Instruction &instruction,
                                LaneMask active) {
  requireDefined(instruction.guard, active, "a guard or a branch");
  LaneMask lanes = active & warp.registers.predicate(instruction.guard);
  if (!lanes)
    return;
  for (Register input : instruction.inputs)
    requireDefined(input, lanes, "an address or an operand");
  instruction.action->run(warp, warp.registers, lanes);
  if (instruction.chainsAccumulators)
    return;
  if (instruction.kind == Instruction::Kind::Transfer)
    return noteOrigins(instruction, lanes);
  for (Register result : instruction.results)
    for (unsigned lane : EachLane(lanes))
      warp.twins.setBits(result, lane, warp.registers.getBits(result, lane));
}

void RegisterChecker::run(const Instruction &instruction, LaneMask active) {
  if (!holds.empty())
    checkHolds(instruction,
               active & warp.registers.predicate(instruction.guard));
  if (instruction.kind == Instruction::Kind::Pure)
    runPure(instruction, active);
  else
    runEffect(instruction, active);
}

void RegisterChecker::hold(std::span<const Register> accumulators,
                           Party issuer) {
  for (Register reg : accumulators) {
    Hold &hold = holds[reg.offset];
    hold = {hold.count + 1, issuer.pc};
  }
}

void RegisterChecker::release(std::span<const Register> accumulators,
                              Party issuer) {
  for (Register reg : accumulators) {
    if (--holds.at(reg.offset).count)
      continue;
    holds.erase(reg.offset);
    if (findUndefined(reg))
      origins[reg.offset] = issuer;
    else
      origins.erase(reg.offset);
  }
}

void RegisterChecker::checkHolds(const Instruction &instruction,
                                 LaneMask lanes) const {
  auto check = [&](std::span<const Register> registers, std::string_view use) {
    for (Register reg : registers) {
      auto hold = holds.find(reg.offset);
      if (hold == holds.end())
        continue;
      Party user = warp.party(firstLane(lanes));
      warp.block.launch.report(
          CUDA_ERROR_LAUNCH_FAILED,
          concat("missing wait: an accumulator is ", use,
                 " while its wgmma is in flight"),
          {{"used", user},
           {"issued", {user.block, user.thread, hold->second.pc}}});
    }
  };
  if (!lanes)
    return;
  check(instruction.inputs, "read");
  check(instruction.payload, "read");
  if (!instruction.chainsAccumulators)
    check(instruction.results, "written");
}

} // namespace fuse::sim
