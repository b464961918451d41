//===- OnlineSum.h - A sum of exponentials in one pass ----------*- C++ -*-===//
//
// Each thread sums against its own running maximum, and scales that sum down
// whenever the maximum rises. A long row is then read once for both.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_SCHEDULE_ONLINESUM_H
#define FUSE_LIB_SCHEDULE_ONLINESUM_H

#include "TileBuilder.h"

namespace mlir::fuse {

class OnlineSum {
public:
  /// `type` is that of the sums.
  OnlineSum(TileBuilder &builder, Type type) : builder(builder), type(type) {}

  /// Takes in `elements`, of which those outside `mask` do not exist, while the
  /// maxima go from `before` to `after`. `laneDim` is summed over, if given.
  Value step(Value sums, Value before, Value after, Value elements, Value mask,
             std::optional<unsigned> laneDim);
  /// Sums that were taken against `own` maxima, as against `common`.
  Value rebase(Value sums, Value own, Value common);

private:
  Value real(double value) {
    return builder.constant(builder.getFloatAttr(type, value));
  }
  Value exponentiate(Value value, Value shift);
  Value widenMaxima(Value maxima);

  TileBuilder &builder;
  Type type;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_ONLINESUM_H
