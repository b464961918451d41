//===- Softmax.h - Weights that can be computed online ----------*- C++ -*-===//
//
// The weights of attention are `exp(score - maximum)`, times anything, perhaps
// over the sum of those exponentials. Then a running maximum can stand in for
// the true one, and what was summed before it rose needs only a factor.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_SOFTMAX_H
#define FUSE_ANALYSIS_SOFTMAX_H

#include "fuse-mlir/Analysis/Trace.h"

namespace mlir::fuse {

/// Nodes of a trace whose factor is the weights, with keys on the inner axis.
struct Softmax {
  /// The Given product, and what the softmax takes in.
  TraceNode *product, *score;
  ReductionSite maximum;
  /// `exp(score - shift)`, where the shift equals the maximum.
  TraceNode *shift, *exponential;
  /// Null unless the weights are divided by it.
  TraceNode *sum;
  /// If not null, a test of whether any score is above -inf, which makes the
  /// weights zero if none is. `whenAny` is its result otherwise.
  TraceNode *guard = nullptr;
  bool whenAny = true;
  /// Conditions that replace a weight by zero, even a NaN, as dropout does, and
  /// the value at which each does so.
  SmallVector<std::pair<TraceNode *, bool>, 1> drops = {};
};

std::optional<Softmax> matchSoftmax(const Trace &trace);

/// Whether each of `sites` is the maximum or the sum of `softmax`. They are
/// from `trace`, which is another trace with the same rows.
bool areStatisticsOf(const Trace &trace, const Softmax &softmax,
                     ArrayRef<ReductionSite> sites);

/// The live Reduce that sums `exp(x - maximum)`, if `maximum` is a Reduce that
/// takes the maximum of `x`. Otherwise null.
TraceNode *findSumOfExponentials(const Trace &trace, const TraceNode *maximum);

/// A comparison of coordinates that hides each row's keys from some key on.
struct KeyLimit {
  TraceNode *comparison;
  /// What the comparison gives for keys that it leaves visible.
  bool visibleValue;
  /// A key is visible if `rest + perRow * row + perVector * vector +
  /// perLane * lane < 0`. `perVector` is positive.
  IndexExpr rest;
  int64_t perRow, perVector, perLane;
};

std::optional<KeyLimit> findKeyLimit(const Trace &trace,
                                     const Softmax &softmax);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_SOFTMAX_H
