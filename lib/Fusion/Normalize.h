//===- Normalize.h - Fewer ways to say the same thing -----------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_NORMALIZE_H
#define FUSE_LIB_FUSION_NORMALIZE_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fuse {

/// Inlines the calls that stand between tensor ops or inside them, and rewrites
/// compound ops and arithmetic on tensors as plain linalg.
LogicalResult normalize(ModuleOp module);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_NORMALIZE_H
