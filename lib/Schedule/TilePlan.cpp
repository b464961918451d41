//===- TilePlan.cpp - What all schedules size their tiles by --------------===//

#include "TilePlan.h"

#include "fuse-mlir/Analysis/TraceCost.h"
#include "fuse-mlir/Analysis/TracePressure.h"

using namespace mlir;
using namespace mlir::fuse;

TilePlan fuse::tile(Schedule schedule, const Trace &trace, const Chip &chip,
                    std::optional<int64_t> capacity) {
  // Partial results lie side by side in memory, whatever made them.
  if (trace.getWalk().phase == Phase::Combine)
    return tileColumns(trace, chip);
  switch (schedule) {
  case Schedule::Flat:
    return tileFlat(trace, chip);
  case Schedule::Serial:
    return tileSerial(trace, chip);
  case Schedule::Lines:
    return tileLines(trace);
  case Schedule::Squares:
    return tileSquares(trace);
  case Schedule::Rows:
    return tileRows(trace, chip, capacity);
  case Schedule::Columns:
    return tileColumns(trace, chip);
  default:
    llvm_unreachable("products are tiled by planProduct");
  }
}

SmallVector<const TraceAxis *> fuse::getTiledAxes(const Trace &trace) {
  SmallVector<const TraceAxis *> tiled;
  for (const TraceAxis &axis : llvm::drop_begin(trace.getAxes()))
    if (axis.role != TraceAxis::Role::Serial && !axis.isEdges &&
        trace.isLive(axis))
      tiled.push_back(&axis);
  return tiled;
}

std::optional<int64_t> fuse::findLongestAxis(const Trace &trace) {
  int64_t longest = 1;
  for (const TraceAxis *axis : getTiledAxes(trace)) {
    std::optional<int64_t> vectors = axis->vectors.getConstant();
    if (!vectors)
      return std::nullopt;
    longest = std::max(longest, *vectors);
  }
  return longest;
}

bool fuse::readsAgain(const Trace &trace) {
  return llvm::any_of(trace.getLiveNodes(), [&](TraceNode *node) {
    return node->stage > 0 && trace.getTiledAxis(*node);
  });
}

/// The other half is for addresses and for what is computed on the way.
static constexpr int64_t registersForTiles = registersPerThread / 2;

/// The registers that each element of a tile takes.
static double countWords(const Trace &trace) {
  double most = 1;
  SmallVector<std::pair<double, int64_t>> loads;
  for (TraceNode *node : trace.getLiveNodes()) {
    const auto *access = node->as<traced::Access>();
    if (!node->isLoad() || trace.isOnEdges(*node))
      continue;
    double points = countPoints(trace, *node);
    most = std::max(most, points);
    loads.emplace_back(points, getStorageBytes(access->element) == 8 ? 2 : 1);
  }
  double words = 0;
  for (auto [points, size] : loads)
    words += size * points / most;
  // Many reductions of one row leave less room for the row.
  Pressure pressure = measurePressure(trace);
  return std::max({words, double(pressure.held),
                   double(pressure.acrossBranches) / 2,
                   double(pressure.accumulators) / minElementsPerThread, 1.0});
}

int64_t fuse::getElementBudget(const Trace &trace) {
  auto budget = static_cast<uint64_t>(registersForTiles / countWords(trace));
  return std::clamp<int64_t>(llvm::bit_floor(budget), minElementsPerThread, 32);
}

int64_t fuse::getRowBudget(const Trace &trace, bool isNarrow) {
  // A lone operand at constant offsets has the registers all to itself.
  const TraceAxis &outer = trace.getOuterAxis();
  bool isAlone = isNarrow && outer.extent.getConstant() &&
                 std::round(countWords(trace)) == 1;
  int64_t elements = isAlone ? registersForTiles : getElementBudget(trace);
  return std::max<int64_t>(elements / outer.width, 1);
}

int64_t fuse::getCheapElementBudget(const Trace &trace) {
  constexpr double mostInstructions = 1024;
  constexpr int64_t fewest = 32, most = 64;
  // Cheap elements need few registers apart from their own.
  auto budget = static_cast<int64_t>(std::min(
      {mostInstructions * countElements(trace) / countInstructions(trace),
       registersPerThread / countWords(trace), double(most)}));
  return budget < fewest ? 0 : llvm::bit_floor<uint64_t>(budget);
}

/// The largest accesses of a cheap kernel that move under 16 bytes at once.
static SmallVector<const traced::Access *>
findNarrowAccesses(const Trace &trace) {
  if (getCheapElementBudget(trace) == 0)
    return {};
  double elements = countElements(trace);
  SmallVector<const traced::Access *> narrow;
  for (TraceNode *node : trace.getLiveNodes())
    if (const auto *access = node->as<traced::Access>();
        access && countPoints(trace, *node) == elements &&
        access->alignment * getStorageBytes(access->element) < bufferAlignment)
      narrow.push_back(access);
  return narrow;
}

std::optional<int64_t> fuse::findNarrowWidth(const Trace &trace) {
  std::optional<int64_t> width;
  for (const traced::Access *access : findNarrowAccesses(trace))
    width = std::min(access->alignment, width.value_or(INT64_MAX));
  return width;
}

bool fuse::movesHalfWords(const Trace &trace) {
  return llvm::any_of(
      findNarrowAccesses(trace), [](const traced::Access *access) {
        return access->alignment == 1 && getStorageBytes(access->element) == 2;
      });
}

int64_t fuse::getVectorsPerStep(const Trace &trace, int64_t width) {
  uint64_t accumulators =
      std::max<int64_t>(measurePressure(trace).accumulators, 1);
  int64_t elements =
      std::min<int64_t>(getElementBudget(trace) / 2,
                        llvm::bit_floor(registersForTiles / accumulators));
  return std::clamp<int64_t>(elements / width, 1, 4);
}

int64_t fuse::clipTile(const TraceAxis &axis, int64_t wanted) {
  std::optional<int64_t> vectors = axis.vectors.getConstant();
  return vectors && *vectors < wanted
             ? std::min<int64_t>(wanted, llvm::bit_ceil<uint64_t>(*vectors))
             : std::max<int64_t>(wanted, 1);
}

int64_t fuse::clipWarps(int64_t vectors, int64_t wanted) {
  return std::clamp<int64_t>(vectors / Chip::warpSize, 1, wanted);
}

bool fuse::coversExactly(const TraceAxis &axis, int64_t vectors) {
  return axis.wholeVectors == axis.vectors &&
         axis.vectors.divideExactly(
             axis.vectors.getAlgebra().constant(vectors));
}
