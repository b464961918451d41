//===- Dispatch.h - Host code that picks a variant --------------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_DISPATCH_H
#define FUSE_LIB_SCHEDULE_DISPATCH_H

#include "Variants.h"

namespace mlir::fuse {

/// Replaces `launch` by checks of its shapes and, for each list of variants, a
/// launch of the first that applies.
void dispatch(LaunchOp launch, KernelModel &model, ArrayRef<Variants> walks,
              const Chip &chip);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_DISPATCH_H
