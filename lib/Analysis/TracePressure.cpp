//===- TracePressure.cpp - The registers that a trace needs ---------------===//

#include "fuse-mlir/Analysis/TracePressure.h"

#include <map>

using namespace mlir;
using namespace mlir::fuse;

namespace {
/// The sum of overlapping live ranges.
class Load {
public:
  void add(size_t from, size_t until, int64_t registers) {
    changes[from] += registers;
    changes[until] -= registers;
  }
  int64_t getPeak() const {
    int64_t now = 0, peak = 0;
    for (int64_t change : llvm::make_second_range(changes))
      peak = std::max(peak, now += change);
    return peak;
  }

private:
  std::map<size_t, int64_t> changes;
};

struct Life {
  /// Coordinates and constants take next to nothing; what was loaded does.
  bool isData = false;
  size_t lastUser = 0;
  /// A node is emitted just before the first round of reductions that needs it.
  size_t firstRound = SIZE_MAX, lastRound = 0;
};
} // namespace

static int64_t countRegisters(const TraceNode &node) {
  int64_t registers = 0;
  for (Type type : node.types)
    registers += getStorageBytes(type) > 4 ? 2 : 1;
  return registers;
}

Pressure fuse::measurePressure(const Trace &trace) {
  bool hasRows = llvm::any_of(trace.getLiveNodes(), [&](TraceNode *node) {
    return trace.getTiledAxis(*node) && !trace.isOnEdges(*node);
  });
  auto isPerElement = [&](TraceNode *node) {
    return hasRows ? trace.getTiledAxis(*node) != nullptr
                   : node->variables.size() != 0;
  };
  DenseMap<const TraceNode *, Life> lives;
  SmallVector<size_t> branches;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (node->mayBranch() && isPerElement(node))
      branches.push_back(node->id);
    bool isData = node->isLoad();
    for (TraceNode *operand : node->operands) {
      isData |= lives[operand].isData;
      lives[operand].lastUser = node->id;
    }
    lives[node].isData = isData;
  }
  for (TraceNode *effect : trace.getEffects())
    lives[effect].firstRound = effect->stage + 1;

  Pressure pressure;
  Load held, accumulators, acrossBranches, temporaries;
  auto countBranchesBefore = [&](size_t id) {
    return llvm::lower_bound(branches, id) - branches.begin();
  };
  for (TraceNode *node : llvm::reverse(trace.getLiveNodes())) {
    Life life = lives[node];
    int64_t registers = countRegisters(*node);
    if (node->getReducedAxis()) {
      life.firstRound = node->stage;
      accumulators.add(node->stage, node->stage + 1, registers);
    }
    if (life.firstRound != SIZE_MAX) {
      for (TraceNode *operand : node->operands) {
        Life &used = lives[operand];
        used.firstRound = std::min(used.firstRound, life.firstRound);
        used.lastRound = std::max(used.lastRound, life.firstRound);
      }
    }
    if (!life.isData || life.lastUser == 0)
      continue;
    temporaries.add(node->id, life.lastUser, registers);
    if (isPerElement(node))
      acrossBranches.add(countBranchesBefore(node->id + 1),
                         countBranchesBefore(life.lastUser), registers);
    if (trace.getTiledAxis(*node) && life.firstRound < life.lastRound)
      held.add(life.firstRound, life.lastRound, registers);
  }
  pressure.held = held.getPeak();
  pressure.accumulators = accumulators.getPeak();
  pressure.acrossBranches = acrossBranches.getPeak();
  pressure.temporaries = temporaries.getPeak();
  return pressure;
}

double fuse::estimateRegisterUse(const Trace &trace, int64_t maxWidth) {
  // A block of up to this many threads leaves each 255 registers. ptxas takes
  // up to half as many again as are counted here, to overlap elements.
  constexpr int64_t smallBlock = 256, mostRegisters = 160;
  // For addresses, and for the insides of a division or a math function.
  constexpr int64_t spare = 32;

  int64_t elements = minElementsPerThread;
  for (TraceNode *node : trace.getLiveNodes())
    if (const auto *access = node->as<traced::Access>();
        access && node->variables.size() != 0)
      elements = std::max(elements,
                          bufferAlignment / getStorageBytes(access->element));
  elements = std::min(elements, maxWidth);
  double longest = 0;
  for (const TraceAxis &axis : llvm::drop_begin(trace.getAxes()))
    longest = std::max(longest, trace.getModel().estimate(axis.extent));

  Pressure pressure = measurePressure(trace);
  auto count = [&](int64_t perElement) {
    return double(perElement * (elements - 1) + pressure.temporaries + spare);
  };
  double whole = count(std::max(pressure.held, pressure.acrossBranches));
  if (longest <= smallBlock)
    return whole / mostRegisters;
  return std::max(whole / registersPerThread,
                  count(pressure.accumulators) / mostRegisters);
}
