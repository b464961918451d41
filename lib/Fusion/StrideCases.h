//===- StrideCases.h - Orders that only a call knows ------------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_STRIDECASES_H
#define FUSE_LIB_FUSION_STRIDECASES_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::fuse {

/// Where an elementwise kernel says nothing of its buffers' order, makes each
/// launch test for the likeliest order after row-major: a transposed matrix, or
/// channels last. That case goes to a copy whose types have the unit stride.
void addStrideCases(ModuleOp module);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_STRIDECASES_H
