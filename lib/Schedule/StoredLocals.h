//===- StoredLocals.h - Reductions with a launch of their own ---*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_STOREDLOCALS_H
#define FUSE_LIB_SCHEDULE_STOREDLOCALS_H

#include "fuse-mlir/Analysis/Walk.h"
#include "fuse-mlir/Dialect/BufferReuse.h"

namespace mlir::fuse {

/// A kernel's model, and the walk of each of its launches.
struct Partition {
  Partition(KernelOp kernel, KernelModel::Memory memory);

  /// Set if the model is that of a changed copy of the kernel.
  OwningOpRef<KernelOp> copy;
  std::unique_ptr<KernelModel> model;
  SmallVector<Walk, 1> walks;
};

/// Computes each local where it is read, unless it is cheaper to keep the
/// results of some reductions in memory, as further outputs.
Partition partitionAtLeastCost(KernelOp kernel, ArrayRef<Update> updates);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_STOREDLOCALS_H
