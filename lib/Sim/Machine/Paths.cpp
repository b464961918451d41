//===- Paths.cpp - The diverged parts of a warp ---------------------------===//

#include "Machine/Paths.h"

#include <algorithm>

namespace fuse::sim {

void Paths::reset(LaneMask lanes) {
  current = {0, lanes};
  others.clear();
  live = lanes;
}

bool Paths::select(std::span<const Instruction> code) {
  stopRank = UINT32_MAX;
  if (others.empty())
    return current.lanes;
  if (current.lanes)
    others.push_back(std::exchange(current, {}));

  // Lanes in a call return before their caller goes on.
  auto order = [&](const Path &path) {
    return std::tuple(path.state != Path::Ready, ~path.callDepth,
                      code[path.pc].rank);
  };
  Path chosen = std::ranges::min(others, {}, order);
  if (chosen.state != Path::Ready)
    return false;

  std::erase_if(others, [&](const Path &path) {
    if (path.state != Path::Ready && path.state != Path::Retrying)
      return false;
    if (path.callDepth != chosen.callDepth)
      return false;
    if (path.pc == chosen.pc)
      chosen.lanes |= path.lanes;
    else if (path.state == Path::Ready)
      stopRank = std::min(stopRank, code[path.pc].rank);
    return path.pc == chosen.pc;
  });
  current = chosen;
  return true;
}

void Paths::splitOff(Path part) {
  current.lanes &= ~part.lanes;
  others.push_back(part);
  stopRank = 0;
}

void Paths::jump(LaneMask lanes, uint32_t pc, int depthChange) {
  if (lanes == current.lanes && depthChange == 0)
    current.pc = pc;
  else
    splitOff({pc, lanes, current.callDepth + depthChange});
}

void Paths::park(LaneMask lanes, Path::State state, uint32_t pc) {
  splitOff({pc, lanes, current.callDepth, state});
}

void Paths::exit(LaneMask lanes) {
  current.lanes &= ~lanes;
  live &= ~lanes;
  // Others may have been waiting for these lanes.
  wake(Path::Retrying);
}

void Paths::wake(Path::State state, LaneMask lanes) {
  for (Path &path : others)
    if (path.state == state && path.lanes & lanes)
      path.state = Path::Ready;
  stopRank = 0;
}

void Paths::wakeYieldedIfIdle() {
  if (!current.lanes && !std::ranges::count(others, Path::Ready, &Path::state))
    wake(Path::Yielded);
}

bool Paths::canRun() const {
  return current.lanes || std::ranges::any_of(others, [](const Path &path) {
           return path.state == Path::Ready || path.state == Path::Yielded;
         });
}

} // namespace fuse::sim
