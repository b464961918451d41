//===- WalkPrice.cpp - What a walk costs under a schedule -----------------===//

#include "WalkPrice.h"

#include "fuse-mlir/Analysis/TraceCost.h"

using namespace mlir;
using namespace mlir::fuse;

/// The share of a tile's instructions that fall outside static axes.
static double getPaddingFactor(const Trace &trace, const TilePlan &tiling) {
  double factor = 1;
  for (const TraceAxis *axis : getTiledAxes(trace))
    if (std::optional<int64_t> vectors = axis->vectors.getConstant();
        vectors && *vectors > 0)
      factor = std::max(factor,
                        double(llvm::alignTo(*vectors, tiling[*axis].vectors)) /
                            double(*vectors));
  return factor;
}

/// The sector bytes that stores touch and do not fill. They count twice, since
/// L1 absorbs only what loads waste.
static double countPartialStores(const Trace &trace, Lanes lanes) {
  double bytes = 0;
  for (TraceNode *node : trace.getEffects())
    if (const auto *store = node->as<traced::Access>())
      bytes += countPoints(trace, *node) *
               std::max(measureGrain(trace, *node).get(lanes) -
                            getStorageBytes(store->element),
                        0.0);
  return bytes;
}

/// Whether there are accesses along both axes, and vectors cut across them all.
static bool hasVectorsAcrossMemory(const Trace &trace) {
  auto planes =
      llvm::filter_to_vector(trace.getLiveNodes(), [&](TraceNode *node) {
        return node->as<traced::Access>() && trace.getTiledAxis(*node) &&
               node->variables.hasVector(trace.getOuterAxis());
      });
  return !planes.empty() && llvm::none_of(planes, [](TraceNode *node) {
    return node->as<traced::Access>()->run;
  });
}

/// The elements that lie along the outer axis, which a square has to turn.
static double countAlongOuter(const Trace &trace) {
  double points = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    if (!node->as<traced::Access>())
      continue;
    Grain grain = measureGrain(trace, *node);
    if (grain.alongOuter < grain.alongInner &&
        measureStride(trace, *node, trace.getOuterAxis()) != 0)
      points += countPoints(trace, *node);
  }
  return points;
}

static bool isUsable(Schedule schedule, const Trace &trace) {
  const Walk &walk = trace.getWalk();
  // Such vectors would seem to save index arithmetic, and do not.
  if (schedule == Schedule::Rows && walk.innerWidth > 1 &&
      hasVectorsAcrossMemory(trace))
    return false;
  // Threads that keep order are far apart in a column, and share no sector.
  if (schedule == Schedule::Columns && trace.reducesInOrder() &&
      countAlongOuter(trace) == 0)
    return false;
  // Short rows are never shifted, and must not be priced as if they were.
  if (walk.rowStart &&
      llvm::none_of(getTiledAxes(trace), std::mem_fn(&TraceAxis::isShifted)))
    return false;
  // A thread's rows have to be misaligned alike, which a permutation spoils.
  auto variesByRow = [&](const TraceAxis *axis) {
    return axis->position.dependsOn(trace.getOuterAxis().lane);
  };
  if (walk.outerStride > 1 &&
      (walk.outerWidth * walk.innerWidth > getCheapElementBudget(trace) ||
       llvm::any_of(getTiledAxes(trace), variesByRow)))
    return false;
  return trace.followsStatedAxes() && trace.stripsFit();
}

static Lanes getLanes(Schedule schedule) {
  if (schedule == Schedule::Squares)
    return Lanes::Either;
  bool alongInner = schedule == Schedule::Lines || schedule == Schedule::Rows;
  return alongInner ? Lanes::AlongInner : Lanes::AlongOuter;
}

/// What threads spend on meeting in reductions.
static double countShuffles(const Trace &trace, const TilePlan &tiling) {
  double instructions = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    const TraceAxis *axis = node->getReducedAxis();
    if (!axis || axis->role != TraceAxis::Role::Tile)
      continue;
    int64_t sharers = std::min(tiling[*axis].vectors, Chip::warpSize);
    instructions +=
        countPoints(trace, *node) * sharers * 2 * llvm::Log2_64_Ceil(sharers);
  }
  return instructions;
}

/// A factor for what other walks waste in ways that are not counted.
static double getAdvantage(Schedule schedule, const Trace &trace,
                           int64_t widest) {
  const Walk &walk = trace.getWalk();
  // Rows that start anywhere straddle sectors, which one row's grain does not
  // show.
  constexpr double alignedAdvantage = 0.85;
  constexpr double longRow = 2 * Chip::warpSize;
  if (walk.strips ||
      (walk.rowStart && walk.innerWidth == widest &&
       llvm::all_of(getTiledAxes(trace), [&](const TraceAxis *axis) {
         return trace.getModel().estimate(axis->vectors) >= longRow;
       })))
    return alignedAdvantage;
  // Other schedules leave parts of tiles idle.
  constexpr double flatAdvantage = 0.97;
  return schedule == Schedule::Flat ? flatAdvantage : 1;
}

double fuse::priceWalk(Schedule schedule, const Trace &trace, const Chip &chip,
                       int64_t widest) {
  constexpr double unusable = std::numeric_limits<double>::infinity();
  if (!isUsable(schedule, trace))
    return unusable;
  const Walk &walk = trace.getWalk();
  TilePlan tiling = tile(schedule, trace, chip);
  Lanes lanes = getLanes(schedule);
  TraceCost cost = estimateCost(trace, lanes);
  cost.instructions *= getPaddingFactor(trace, tiling);
  cost.instructions += countShuffles(trace, tiling);
  if (walk.sweep == Sweep::Grid)
    cost.sectorBytes += countPartialStores(trace, lanes);
  if (schedule == Schedule::Squares) {
    // Memory likes longer runs than the side of a square.
    double crossings = countAlongOuter(trace);
    if (crossings == 0)
      return unusable;
    cost.instructions += 3 * crossings;
  }
  // More rows to a thread share its set-up, which is not counted.
  if (walk.outerStride > 1)
    cost.instructions *= 0.5 + 1.0 / double(walk.outerWidth);
  return cost.getWork() * getAdvantage(schedule, trace, widest);
}
