//===- Dispatch.h - Host code that picks a variant --------------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_DISPATCH_H
#define FUSE_LIB_SCHEDULE_DISPATCH_H

#include "Variants.h"

namespace mlir::fuse {

/// Asserts, before `launch`, what its kernel needs of sizes and scalars.
void checkSizes(LaunchOp launch, KernelModel &model, const Chip &chip);

/// Replaces `launch` by a launch of the first that applies, for each list of
/// variants.
void dispatch(LaunchOp launch, KernelModel &model, ArrayRef<Variants> walks,
              const Chip &chip);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_DISPATCH_H
