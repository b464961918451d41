//===- TraceCost.h - What a trace costs -------------------------*- C++ -*-===//
//
// One model serves fusion, which compares one kernel with two, and scheduling,
// which compares walks. Its figures rank alternatives and predict no time.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_TRACECOST_H
#define FUSE_ANALYSIS_TRACECOST_H

#include "fuse-mlir/Analysis/Trace.h"

namespace mlir::fuse {

/// Where a warp's lanes lie. `Either` lets each access have its better axis.
enum class Lanes { Either, AlongOuter, AlongInner };

/// The sector bytes that an access touches for each element, with a warp's
/// lanes laid along one axis or along the other.
struct Grain {
  double alongOuter = 0;
  double alongInner = 0;

  double get(Lanes lanes) const {
    if (lanes == Lanes::Either)
      return std::min(alongOuter, alongInner);
    return lanes == Lanes::AlongOuter ? alongOuter : alongInner;
  }
};

Grain measureGrain(const Trace &trace, const TraceNode &access);

/// The distance in elements between neighbouring points of an access.
double measureStride(const Trace &trace, const TraceNode &access,
                     const TraceAxis &axis);

/// The number of points at which `node` is evaluated.
double countPoints(const Trace &trace, const TraceNode &node);

/// The points of the access that has the most.
double countElements(const Trace &trace);

/// The instructions of all threads together.
double countInstructions(const Trace &trace);

/// A thread block takes a sum of this many elements in about the time that a
/// second launch would cost, so only a longer one is worth splitting.
constexpr int64_t splitThreshold = 1 << 16;

/// Whether the walk can run as a Partial and a Combine phase.
bool isSplittable(const Trace &trace);

struct TraceCost {
  /// With a perfect cache, and with none.
  double memoryBytes = 0;
  double sectorBytes = 0;
  /// Summed over threads.
  double instructions = 0;
  /// How many elements can be in progress at once.
  double parallelism = 1;
  /// The elements that reductions take in, repeats included.
  double reducedElements = 0;
  /// The extent of the longest reduction that runs inside another.
  double longestNested = 0;

  /// Adds a part that runs on `batch` sets of data, `repeats` times on each.
  void add(const TraceCost &part, double batch, double repeats);
  /// The bytes and instructions in one figure, in bytes of memory traffic.
  double getWork() const;
  /// The same with the launch, and with the idle part of the chip.
  double getTotal() const;
};

TraceCost estimateCost(const Trace &trace, Lanes lanes = Lanes::Either);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_TRACECOST_H
