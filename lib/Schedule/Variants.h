//===- Variants.h - The tile kernels that serve all sizes -------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_VARIANTS_H
#define FUSE_LIB_SCHEDULE_VARIANTS_H

#include "Condition.h"
#include "ProductPlan.h"

namespace mlir::fuse {

/// One launch.
struct Step {
  /// Empty if the step is a product, which has planes of its own.
  Plane plane;
  std::unique_ptr<ProductPlan> product = nullptr;
  /// Of a split reduction, if its sizes are static.
  std::optional<int64_t> chunks = std::nullopt;

  // Set when the step is emitted.
  TileKernelOp kernel = nullptr;
  /// The kernel's last parameters: sizes, and null for the chunk count.
  SmallVector<IndexExpr> parameters = {};

  /// What the grid divides. Of a product, that is the epilogue.
  const Plane &getPlane() const { return product ? product->epilogue : plane; }
  Trace &getTrace() const { return *getPlane().trace; }
  const TilePlan &getTiling() const { return getPlane().tiling; }
  Phase getPhase() const {
    return product ? product->phase : getTrace().getWalk().phase;
  }
  /// The element types of the buffers between two launches.
  ArrayRef<Type> getScratchTypes() const;
};

/// The number of chunks into which the grid divides the inner axes of `step`,
/// if that is static. A step that leaves them whole has one.
std::optional<int64_t> getStaticChunks(const Step &step);

/// The thread blocks that a split reduction aims for: several at a time on
/// every multiprocessor.
inline int64_t getSplitBlocks(const Chip &chip) {
  return std::min(4 * chip.multiprocessors, maxChunks);
}

struct Variant {
  Schedule schedule;
  SmallVector<Condition> conditions;
  /// Two for a split reduction.
  SmallVector<Step, 0> steps;
};

/// The first whose conditions hold is to run. Only a kernel that fixes its
/// `index_bits` at 32 has conditions on the last.
using Variants = SmallVector<Variant, 0>;

Variants planVariants(KernelModel &model, const Walk &base,
                      const ScheduleOptions &options);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_VARIANTS_H
