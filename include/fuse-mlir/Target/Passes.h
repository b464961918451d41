//===- Passes.h - Passes that make device code ------------------*- C++ -*-===//

#ifndef FUSE_TARGET_PASSES_H
#define FUSE_TARGET_PASSES_H

#include "fuse-mlir/Target/Chip.h"
#include "mlir/Pass/Pass.h"

#include <functional>

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Target/Passes.h.inc"

/// Hears how many kernels are compiled, from one thread at a time.
using KernelProgress = std::function<void(size_t done, size_t total)>;

std::unique_ptr<Pass> createEmitBinariesPass(EmitBinariesPassOptions options,
                                             KernelProgress progress);

} // namespace mlir::fuse

#endif // FUSE_TARGET_PASSES_H
