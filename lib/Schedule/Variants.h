//===- Variants.h - The tile kernels that serve all sizes -------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_VARIANTS_H
#define FUSE_LIB_SCHEDULE_VARIANTS_H

#include "TilePlan.h"

namespace mlir::fuse {

/// A fact about sizes that the host checks.
struct Condition {
  enum class Kind {
    AtLeast,
    AtMost,
    MultipleOf,
    /// Like AtMost, with each symbol standing for its magnitude.
    FitsIndex
  };
  IndexExpr value;
  Kind kind;
  int64_t limit;
};

/// One launch.
struct Step {
  std::unique_ptr<Trace> trace;
  TilePlan tiling;

  // Set when the step is emitted.
  TileKernelOp kernel = nullptr;
  /// The kernel's last parameters: size symbols, and null for the chunk count.
  SmallVector<const IndexAtom *> parameters = {};
};

struct Variant {
  Schedule schedule;
  SmallVector<Condition> conditions;
  /// Two for a split reduction.
  SmallVector<Step, 0> steps;
};

/// The first whose conditions hold is to run. Only a kernel that fixes its
/// `index_bits` at 32 has conditions on the last.
using Variants = SmallVector<Variant, 0>;

Variants planVariants(KernelModel &model, const Walk &base, const Chip &chip);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_VARIANTS_H
