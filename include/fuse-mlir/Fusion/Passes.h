//===- Passes.h - From linalg to the block level ----------------*- C++ -*-===//

#ifndef FUSE_FUSION_PASSES_H
#define FUSE_FUSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Fusion/Passes.h.inc"

} // namespace mlir::fuse

#endif // FUSE_FUSION_PASSES_H
