//===- Passes.h - Scalar arithmetic for NVIDIA GPUs -------------*- C++ -*-===//

#ifndef FUSE_MLIR_CONVERSION_ARITHMETIC_PASSES_H
#define FUSE_MLIR_CONVERSION_ARITHMETIC_PASSES_H

#include "fuse-mlir/Target/Chip.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Conversion/Arithmetic/Passes.h.inc"

} // namespace mlir::fuse

#endif // FUSE_MLIR_CONVERSION_ARITHMETIC_PASSES_H
