//===- Passes.h - Giving every tile a layout --------------------*- C++ -*-===//

#ifndef FUSE_TRANSFORMS_LAYOUTS_PASSES_H
#define FUSE_TRANSFORMS_LAYOUTS_PASSES_H

#include "fuse-mlir/Layout/Solver.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Transforms/Layouts/Passes.h.inc"

/// Infers layouts and inserts casts in every tile kernel under the anchor op.
/// With `remarks`, each inserted cast is explained.
void buildLayoutPipeline(OpPassManager &pm, bool remarks = false);

} // namespace mlir::fuse

#endif // FUSE_TRANSFORMS_LAYOUTS_PASSES_H
