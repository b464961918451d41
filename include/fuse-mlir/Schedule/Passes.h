//===- Passes.h - From the block level to the tile level --------*- C++ -*-===//

#ifndef FUSE_SCHEDULE_PASSES_H
#define FUSE_SCHEDULE_PASSES_H

#include "fuse-mlir/Target/Chip.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Schedule/Passes.h.inc"

} // namespace mlir::fuse

#endif // FUSE_SCHEDULE_PASSES_H
