//===- BlockOps.h - The steps of a block-level kernel -----------*- C++ -*-===//

#ifndef FUSE_DIALECT_BLOCKOPS_H
#define FUSE_DIALECT_BLOCKOPS_H

#include "fuse-mlir/Dialect/FuseAttrs.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/BlockOps.h.inc"

#endif // FUSE_DIALECT_BLOCKOPS_H
