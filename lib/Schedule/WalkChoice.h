//===- WalkChoice.h - The cheapest schedule and vector width ----*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_WALKCHOICE_H
#define FUSE_LIB_SCHEDULE_WALKCHOICE_H

#include "Condition.h"
#include "TilePlan.h"

namespace mlir::fuse {

struct WalkChoice {
  Schedule schedule;
  Walk walk;
  double cost;
  /// When threads should share a column. Serial takes the other sizes. Empty
  /// if `schedule` takes them all.
  SmallVector<Condition> whenShared = {};
};

struct WalkLimits {
  /// The widest vector of which dynamic sizes may be taken to be multiples.
  int64_t mostAssumed = 1;
  /// Whether the outer axis has to keep all of its dimensions.
  bool keepsOuter = false;
};

/// The dynamic sizes, strides and offsets that `trace` depends on, in order.
SmallVector<const IndexAtom *> getSizeSymbols(const Trace &trace);

/// Prices every way to run `base`, which comes from partitionKernel.
WalkChoice chooseWalk(KernelModel &model, const Walk &base, const Chip &chip,
                      WalkLimits limits);

/// What is left of `aligned`, if that is in squares, when the sizes along only
/// one of its axes are multiples of a vector.
SmallVector<WalkChoice, 0> chooseOneSided(KernelModel &model, const Chip &chip,
                                          const WalkChoice &aligned);

/// A walk in strips or in pieces, if one beats `plain`, the choice that assumes
/// nothing. It is for long rows only.
std::optional<WalkChoice> chooseForLongRows(KernelModel &model,
                                            const Walk &base, const Chip &chip,
                                            const WalkChoice &plain);

/// `serial` in stacks, if it has windows and that pays.
std::optional<WalkChoice> chooseStacks(KernelModel &model, const Walk &serial,
                                       const Chip &chip);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_WALKCHOICE_H
