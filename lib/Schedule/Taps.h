//===- Taps.h - Factors that are windows over an image ----------*- C++ -*-===//
//
// If an image's channels are apart in memory, no copy can fetch its factor of a
// convolution, and each element would find its channel and its place in the
// window by divisions. With the window's *taps* as the lanes of a vector along
// the depth, those places are constants and their masks leave the loop.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_SCHEDULE_TAPS_H
#define FUSE_LIB_SCHEDULE_TAPS_H

#include "fuse-mlir/Analysis/Trace.h"

namespace mlir::fuse {

/// How many taps to take at once in `trace`, which is over a factor with the
/// depth outer. A tile's depth is then a multiple of them and of `unit`.
/// It is 1 if the factor has no window, or if its pixels are far apart.
int64_t chooseTaps(const Trace &trace, int64_t unit, int64_t mostDepth);

/// For each word that `trace`, which has taps, loads.
double countRegistersPerTap(const Trace &trace);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_TAPS_H
