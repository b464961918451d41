//===- Normalize.h - Fewer ways to say the same thing -----------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_NORMALIZE_NORMALIZE_H
#define FUSE_LIB_FUSION_NORMALIZE_NORMALIZE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fuse {

/// Leaves the functions that work on tensors with only the ops of TensorOps.h,
/// under branches and loops that the host can follow.
LogicalResult normalize(ModuleOp module);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_NORMALIZE_NORMALIZE_H
