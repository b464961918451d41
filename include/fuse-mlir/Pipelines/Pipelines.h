//===- Pipelines.h - From linalg to gpu.binary ------------------*- C++ -*-===//
//
// All of these run on a builtin module, and leave alone what is already past
// them, so IR of any level may enter at the top.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_PIPELINES_PIPELINES_H
#define FUSE_PIPELINES_PIPELINES_H

#include "fuse-mlir/Target/Chip.h"
#include "fuse-mlir/Target/Passes.h"

#include <string>

namespace mlir::fuse {

struct PipelineOptions {
  std::string chip = defaultChipName.str();
  /// Allows contraction, reciprocals and the approximate units.
  bool fastMath = false;
  /// Lets f32 matmuls round their operands to tf32.
  bool allowTf32 = false;
  /// Ties the instructions of each kernel to lines of the source.
  bool lineInfo = false;
  /// Explains each layout cast that the compiler inserts, and each slow path.
  bool remarks = false;
  /// The module is a whole program, not part of another compiler's: every
  /// public function is compiled, foreign ops are errors, and no wrapper keeps
  /// the original signature.
  bool standalone = false;
  /// The CUDA Toolkit that has ptxas and libdevice. Empty for the usual places.
  std::string cudaHome;
  /// A directory in which to keep the PTX and the cubins. Empty for none.
  std::string saveTemps;
  KernelProgress onKernelCompiled;
};

/// The whole pipeline, `--fuse-to-cubin`: the three stages below, in order.
void buildFuseToCubinPipeline(OpPassManager &passes,
                              const PipelineOptions &options);

/// From linalg and block-level kernels to tile kernels, launched on tensors.
void buildTileStage(OpPassManager &passes, const PipelineOptions &options);

/// From functions on tensors to shape, core and wrapper functions on memrefs.
void buildHostStage(OpPassManager &passes, const PipelineOptions &options);

/// From tile kernels and their launches to `gpu.binary` and `gpu.launch_func`.
void buildBinaryStage(OpPassManager &passes, const PipelineOptions &options);

/// Makes `fuse-to-cubin` available by name. registerPasses includes this.
void registerFuseToCubinPipeline();

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_PIPELINES_H
