//===- BlockOps.h - The steps of a block-level kernel -----------*- C++ -*-===//

#ifndef FUSE_DIALECT_BLOCKOPS_H
#define FUSE_DIALECT_BLOCKOPS_H

#include "fuse-mlir/Dialect/FuseAttrs.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/BlockOps.h.inc"

namespace mlir::fuse {

/// The most steps that a kernel may have.
constexpr int64_t maxSteps = 512;

/// `arg` without its layout hint, which is the form that identifies it.
FuseArg withoutHint(FuseArg arg);

} // namespace mlir::fuse

#endif // FUSE_DIALECT_BLOCKOPS_H
