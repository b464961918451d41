//===- FuseDialect.h - The fuse dialect -------------------------*- C++ -*-===//

#ifndef FUSE_DIALECT_FUSEDIALECT_H
#define FUSE_DIALECT_FUSEDIALECT_H

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Dialect.h"

#include "fuse-mlir/Dialect/FuseDialect.h.inc"

#endif // FUSE_DIALECT_FUSEDIALECT_H
