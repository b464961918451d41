//===- Passes.h - From tiles to what one thread does ------------*- C++ -*-===//

#ifndef FUSE_CONVERSION_FUSETOGPU_PASSES_H
#define FUSE_CONVERSION_FUSETOGPU_PASSES_H

#include "fuse-mlir/Target/Chip.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::fuse {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "fuse-mlir/Conversion/FuseToGPU/Passes.h.inc"

struct DeviceLoweringOptions {
  std::string chip = defaultChipName.str();
  bool fastMath = false;
};

/// Takes a module whose tile kernels have their layouts and whose launches work
/// on memrefs. Leaves `gpu.launch_func`s, and for each kernel a `gpu.module` of
/// LLVM and NVVM ops.
void buildDeviceLoweringPipeline(OpPassManager &passes,
                                 const DeviceLoweringOptions &options);

/// Registers the passes of that pipeline, and the pipeline itself as
/// `fuse-lower-device`.
void registerDeviceLowering();

} // namespace mlir::fuse

#endif // FUSE_CONVERSION_FUSETOGPU_PASSES_H
