//===- TracePressure.h - The registers that a trace needs -------*- C++ -*-===//
//
// Schedules size a thread's share of a tile by this, and fusion forms no kernel
// for which even the least share would not fit.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_TRACEPRESSURE_H
#define FUSE_ANALYSIS_TRACEPRESSURE_H

#include "fuse-mlir/Analysis/Trace.h"

namespace mlir::fuse {

/// What a thread may have if a block is to have 512 of them.
constexpr int64_t registersPerThread = 128;

/// Schedules give a thread at least this many elements of a long axis.
constexpr int64_t minElementsPerThread = 4;

/// All in 32-bit registers, and the most at any one time.
struct Pressure {
  /// For each element of a row that stays in registers, the values that wait
  /// while it is reduced.
  int64_t held = 0;
  /// For each element of a tile that steps along a row, the running values.
  int64_t accumulators = 0;
  /// For each element, the values that outlive a division, a math function or
  /// anything else with branches, which ptxas moves nothing across.
  int64_t acrossBranches = 0;
  /// All values. The others count once, because ptxas can finish one element
  /// before it starts the next.
  int64_t temporaries = 0;
};

Pressure measurePressure(const Trace &trace);

/// Bytes go in vectors of this many if sixteen would not fit the registers.
constexpr int64_t narrowestByteVector = 8;

/// The part of a thread's registers that even the least share of a tile takes,
/// with vectors of at most `maxWidth`. Above 1, the kernel would spill.
double estimateRegisterUse(const Trace &trace,
                           int64_t maxWidth = narrowestByteVector);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_TRACEPRESSURE_H
