//===- Guards.h - Making work harmless while it is not wanted ---*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_NORMALIZE_GUARDS_H
#define FUSE_LIB_FUSION_NORMALIZE_GUARDS_H

#include "mlir/IR/Builders.h"

namespace mlir::fuse {

/// Unless `active`, the kernels that `op` becomes stay within their buffers,
/// divide by no zero and come to an end, whatever their data.
void guardDeviceWork(Operation *op, Value active);

/// The same for all of `block`, whose assertions and host code are guarded too.
void guardBranch(Block &block, Value active);

/// An op within `root` that no guard would make harmless, or null.
Operation *findUnguardable(Operation *root);

Value createTrue(ImplicitLocOpBuilder &builder);

/// `b` may be poison where `a` is false.
Value createBoth(ImplicitLocOpBuilder &builder, Value a, Value b);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_NORMALIZE_GUARDS_H
