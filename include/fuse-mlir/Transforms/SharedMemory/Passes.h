//===- Passes.h - Making exchanges between warps explicit -------*- C++ -*-===//

#ifndef FUSE_TRANSFORMS_SHAREDMEMORY_PASSES_H
#define FUSE_TRANSFORMS_SHAREDMEMORY_PASSES_H

#include "fuse-mlir/Dialect/KernelOps.h"
#include "fuse-mlir/Target/Chip.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Transforms/SharedMemory/Passes.h.inc"

} // namespace mlir::fuse

#endif // FUSE_TRANSFORMS_SHAREDMEMORY_PASSES_H
