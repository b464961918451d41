//===- WalkChoice.h - The cheapest schedule and vector width ----*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_WALKCHOICE_H
#define FUSE_LIB_SCHEDULE_WALKCHOICE_H

#include "TilePlan.h"

namespace mlir::fuse {

struct WalkChoice {
  Schedule schedule;
  Walk walk;
  double cost;
};

struct WalkLimits {
  /// Whether dynamic sizes may be taken to be multiples of the vector width.
  bool mayAssume = false;
  /// Whether the outer axis has to keep all of its dimensions.
  bool keepsOuter = false;
};

/// The dynamic sizes, strides and offsets that `trace` depends on, in order.
SmallVector<const IndexAtom *> getSizeSymbols(const Trace &trace);

/// Prices every way to run `base`, which comes from partitionKernel.
WalkChoice chooseWalk(KernelModel &model, const Walk &base, const Chip &chip,
                      WalkLimits limits);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_WALKCHOICE_H
