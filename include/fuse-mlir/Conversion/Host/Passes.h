//===- Passes.h - Passes that make host code --------------------*- C++ -*-===//

#ifndef FUSE_CONVERSION_HOST_PASSES_H
#define FUSE_CONVERSION_HOST_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Conversion/Host/Passes.h.inc"

/// Lets any compiler's One-Shot Bufferize handle `fuse.launch`.
void registerLaunchBufferization(DialectRegistry &registry);

} // namespace mlir::fuse

#endif // FUSE_CONVERSION_HOST_PASSES_H
