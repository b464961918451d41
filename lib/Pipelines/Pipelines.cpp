//===- Pipelines.cpp - From linalg to gpu.binary --------------------------===//

#include "fuse-mlir/Pipelines/Pipelines.h"

#include "fuse-mlir/Conversion/FuseToGPU/Passes.h"
#include "fuse-mlir/Conversion/Host/Passes.h"
#include "fuse-mlir/Fusion/Passes.h"
#include "fuse-mlir/Schedule/Passes.h"
#include "fuse-mlir/Transforms/Layouts/Passes.h"
#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::fuse;

void fuse::buildTileStage(OpPassManager &passes,
                          const PipelineOptions &options) {
  passes.addPass(createFormKernelsPass());
  passes.addPass(createInferRefLayoutPass());
  // So that the layers of a model are scheduled once.
  passes.addPass(createMergeKernelsPass());
  passes.addPass(createSchedulePass({.chip = options.chip,
                                     .allowTf32 = options.allowTf32,
                                     .fastMath = options.fastMath,
                                     .remarks = options.remarks,
                                     .matmulTile = {}}));
}

void fuse::buildHostStage(OpPassManager &passes,
                          const PipelineOptions &options) {
  passes.addPass(createMergeKernelsPass());
  passes.addPass(createBufferizePass({.standalone = options.standalone}));
  passes.addPass(
      createCreateEntryPointsPass({.wrappers = !options.standalone}));
}

void fuse::buildBinaryStage(OpPassManager &passes,
                            const PipelineOptions &options) {
  buildLayoutPipeline(passes, options.remarks);
  buildDeviceLoweringPipeline(passes, {options.chip, options.fastMath});
  passes.addPass(createAssignStreamPass());
  // Anything more than directives would make ptxas stop optimising.
  if (options.lineInfo)
    passes.addPass(LLVM::createDIScopeForLLVMFuncOpPass(
        {.emissionKind = LLVM::DIEmissionKind::DebugDirectivesOnly}));
  passes.addPass(createEmitBinariesPass({.chip = options.chip,
                                         .cudaHome = options.cudaHome,
                                         .saveTemps = options.saveTemps},
                                        options.onKernelCompiled));
}

void fuse::buildFuseToCubinPipeline(OpPassManager &passes,
                                    const PipelineOptions &options) {
  buildTileStage(passes, options);
  buildHostStage(passes, options);
  buildBinaryStage(passes, options);
}

namespace {
struct TextualOptions : PassPipelineOptions<TextualOptions> {
  using Description = llvm::cl::desc;
  Option<std::string> chip{*this, "chip", Description("The GPU to compile for"),
                           llvm::cl::init(defaultChipName.str())};
  Option<bool> fastMath{
      *this, "fast-math",
      Description("Allow contraction, reciprocals and approximate units")};
  Option<bool> allowTf32{*this, "allow-tf32",
                         Description("Let f32 matmuls use tf32")};
  Option<bool> lineInfo{*this, "line-info",
                        Description("Tie device code to source lines")};
  Option<bool> remarks{*this, "remarks",
                       Description("Explain each inserted layout cast")};
  Option<std::string> cudaHome{
      *this, "cuda-home",
      Description("The CUDA Toolkit that has ptxas and libdevice")};
  Option<std::string> saveTemps{
      *this, "save-temps",
      Description("A directory in which to keep the .ptx and .cubin files")};
};
} // namespace

void fuse::registerFuseToCubinPipeline() {
  PassPipelineRegistration<TextualOptions>(
      "fuse-to-cubin",
      "Compile linalg or fuse IR to gpu.binary, and host code to launch it",
      [](OpPassManager &passes, const TextualOptions &text) {
        PipelineOptions options;
        options.chip = text.chip;
        options.fastMath = text.fastMath;
        options.allowTf32 = text.allowTf32;
        options.lineInfo = text.lineInfo;
        options.remarks = text.remarks;
        options.cudaHome = text.cudaHome;
        options.saveTemps = text.saveTemps;
        buildFuseToCubinPipeline(passes, options);
      });
}
