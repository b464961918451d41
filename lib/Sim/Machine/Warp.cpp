//===- Warp.cpp - Runs the instructions of 32 threads ---------------------===//

#include "Machine/Warp.h"

#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/RegisterChecker.h"
#include "Support/Bits.h"

namespace fuse::sim {

Warp::Warp(Block &block, unsigned index)
    : block(block), index(index), kernel(block.launch.kernel),
      rows(kernel.registers.initialWords().size() / warpSize) {
  registers = twins = RegisterFile(rows.front().words.data());
  if (!block.launch.options.check)
    return;
  twinRows.resize(rows.size());
  twins = RegisterFile(twinRows.front().words.data());
  checker = std::make_unique<RegisterChecker>(*this);
  stacks.fill({Storage(/*hasTwin=*/true), {}});
}

Warp::~Warp() = default;

void Warp::reset() {
  uint64_t threadsLeft = block.launch.blockSize.volume() - thread(0);
  paths.reset(LaneMask(lowBits(threadsLeft)));
  std::ranges::copy(kernel.registers.initialWords(), registers.row({}));
  if (checker) {
    std::ranges::copy(kernel.registers.initialTwinWords(), twins.row({}));
    checker->reset();
  }
  setSpecialRegisters();
  if (uint32_t frameBytes = kernel.routines.front().frameBytes;
      frameBytes || kernel.routines.size() > 1) {
    for (ThreadStack &stack : stacks) {
      stack.local.reset(frameBytes);
      stack.frames.clear();
    }
  }
  copies.reset();
  for (BulkStores &stores : bulkStores)
    stores.reset();
  registerBudget = kernel.entryRegisters();
  syncingLanes = 0;
  failedPoll = noPoll;
}

ThreadIdentity Warp::identify(unsigned lane) const {
  const Launch &launch = block.launch;
  return {launch.gridSize,
          launch.blockSize,
          block.coordinates,
          launch.blockSize.positionOf(thread(lane)),
          thread(lane),
          kernel.chip->multiprocessors,
          kernel.staticSharedBytes,
          launch.dynamicSharedBytes};
}

void Warp::setSpecialRegisters() {
  bool isFirstBlock = specialRows.empty();
  specialRows.resize(kernel.specialRegisters.size());
  auto row = specialRows.begin();
  for (const auto &[name, binding] : kernel.specialRegisters) {
    auto [reg, special] = binding;
    if (special.variesByBlock)
      row->fill(special.valueFor(identify(0), special.axis));
    else if (isFirstBlock)
      for (unsigned lane = 0; lane < warpSize; ++lane)
        (*row)[lane] = special.valueFor(identify(lane), special.axis);
    for (RegisterFile file : {registers, twins})
      file.setRow(reg, row->data(), allLanes);
    ++row;
  }
}

/// The union of the member masks that \p lanes give.
LaneMask Warp::collectMembers(Register reg, LaneMask lanes) const {
  const uint32_t *members = registers.row(reg);
  LaneMask named = 0, strangers = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    named |= lanes & laneBits[lane] ? members[lane] : 0;
    strangers |= lanes & laneBits[lane] & ~members[lane];
  }
  if (strangers)
    fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, firstLane(strangers),
          "a thread is not in its own member mask");
  return named;
}

bool Warp::hasGathered(const Instruction &instruction, LaneMask lanes) {
  LaneMask needed = paths.liveLanes();
  if (instruction.gather == Instruction::Gather::Members) {
    needed &= collectMembers(instruction.members, lanes);
  } else if (instruction.gather == Instruction::Gather::WholeWarp &&
             needed != allLanes) {
    fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, firstLane(lanes),
          concat("the instruction needs all 32 lanes, but only lanes ",
                 Hex{needed}, " are alive"));
  }
  return !(needed & ~lanes);
}

[[gnu::always_inline]] inline void Warp::step(const Instruction &instruction) {
  LaneMask active = paths.current.lanes;
  LaneMask lanes = active & registers.predicate(instruction.guard);
  if (instruction.gather != Instruction::Gather::None && lanes &&
      !hasGathered(instruction, lanes))
    return retryLater(lanes);
  if (instruction.renames && lanes == allLanes &&
      warpgroup().deferMove(*this, instruction.results.front(),
                            instruction.inputs.front()))
    return;
  if (checker)
    checker->run(instruction, active);
  else if (lanes)
    instruction.action->run(*this, registers, lanes);
}

uint32_t Warp::run(uint32_t fuel) {
  const Instruction *code = kernel.code.data();
  steps = 0;
  hasPolled = stalled = false;
  paths.wakeYieldedIfIdle();
  while (steps < fuel && paths.select(kernel.code)) {
    do {
      pc = paths.current.pc++;
      ++steps;
      step(code[pc]);
    } while (steps < fuel && paths.current.lanes &&
             paths.mayContinue(code[paths.current.pc]));
  }
  // A spinning path may be waiting for another path of this warp.
  if (hasPolled && paths.current.lanes && !paths.parked().empty())
    paths.park(paths.current.lanes, Path::Yielded, paths.current.pc);
  stalled &= steps < fuel;
  block.counters.warpInstructions += steps;
  return steps;
}

void Warp::retryLater(LaneMask lanes) {
  --block.counters.warpInstructions;
  paths.park(lanes, Path::Retrying, pc);
  // Parts that reached this instruction one by one merge and try again.
  for (const Path &path : paths.parked())
    if (path.state == Path::Retrying && path.pc == pc && path.lanes != lanes &&
        path.callDepth == paths.current.callDepth)
      return paths.wake(Path::Retrying, lanes);
}

void Warp::noteMBarrierPoll(LaneMask lanes, LaneMask failed) {
  // A lap of a polling loop is the schedule's doing, and not counted.
  constexpr uint32_t longestLap = 16;
  if (failedPoll == pc && steps <= longestLap)
    block.counters.warpInstructions -= steps - 1;
  if (failed == lanes)
    --block.counters.warpInstructions;
  failedPoll = failed ? pc : noPoll;
  if (!failed)
    return;
  stalled = true;
  paths.park(failed, Path::Yielded, pc + 1);
}

void Warp::exit(LaneMask lanes) {
  paths.exit(lanes);
  if (block.races)
    block.races->noteExit(*this, lanes);
  releaseSyncingLanes();
  block.noteExit(*this);
}

void Warp::synchronize(LaneMask lanes, Register members) {
  collectMembers(members, lanes);
  for (unsigned lane : EachLane(lanes))
    syncMembers[lane] = registers.get<LaneMask>(members, lane);
  syncingLanes |= lanes;
  suspend(lanes);
  releaseSyncingLanes();
}

void Warp::releaseSyncingLanes() {
  for (LaneMask rest = syncingLanes; rest;) {
    LaneMask group = syncMembers[firstLane(rest)] & paths.liveLanes();
    rest &= ~group;
    if (group & ~syncingLanes)
      continue;
    if (block.races)
      block.races->synchronize(*this, group);
    syncingLanes &= ~group;
    resume(group);
  }
}

Warpgroup &Warp::warpgroup() const {
  return block.warpgroups[index / Warpgroup::size];
}

Party Warp::party(unsigned lane) const {
  return {block.index, thread(lane), pc};
}

void Warp::fault(CUresult code, unsigned lane, std::string_view summary) const {
  block.launch.report(code, summary, {{"at", party(lane)}});
}

uint64_t Warp::uniformValue(Register reg, LaneMask lanes,
                            std::string_view what) const {
  uint64_t value = registers.getBits(reg, firstLane(lanes));
  for (unsigned lane :
       EachLane(lanes & ~registers.lanesEqualTo(reg, firstLane(lanes))))
    block.launch.report(
        CUDA_ERROR_ILLEGAL_INSTRUCTION,
        concat("the lanes of a warp disagree on ", what),
        {{concat(Hex{value}), party(firstLane(lanes))},
         {concat(Hex{registers.getBits(reg, lane)}), party(lane)}});
  return value;
}

void Warp::requireDefined(Register reg, LaneMask lanes,
                          std::string_view use) const {
  if (checker)
    checker->requireDefined(reg, lanes, use);
}

void Warp::setDefined(Register reg, unsigned lane, uint64_t value) const {
  registers.setBits(reg, lane, value);
  twins.setBits(reg, lane, value);
}

std::vector<Witness> Warp::describeWaits() const {
  std::vector<Witness> waits;
  for (const Path &path : paths.parked()) {
    uint32_t at = path.state == Path::Retrying ? path.pc : path.pc - 1;
    waits.push_back({concat("lanes ", Hex{path.lanes}, " of warp ", index,
                            path.state == Path::Yielded ? " poll" : " wait"),
                     {block.index, thread(firstLane(path.lanes)), at}});
  }
  return waits;
}

uint64_t Warp::hashState() const {
  uint64_t hash = std::hash<std::string_view>()(
      {reinterpret_cast<const char *>(rows.data()), rows.size() * sizeof(Row)});
  for (const Path &path : paths.parked())
    hash += scramble(uint64_t(path.pc) << 32 | path.lanes);
  return hash;
}

} // namespace fuse::sim
