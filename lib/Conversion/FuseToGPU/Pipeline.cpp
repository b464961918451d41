//===- Pipeline.cpp - From tiles with layouts to LLVM and NVVM ------------===//

#include "fuse-mlir/Conversion/Arithmetic/Passes.h"
#include "fuse-mlir/Conversion/FuseToGPU/Passes.h"
#include "fuse-mlir/Transforms/SharedMemory/Passes.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;
using namespace mlir::fuse;

void fuse::buildDeviceLoweringPipeline(OpPassManager &passes,
                                       const DeviceLoweringOptions &options) {
  OpPassManager &kernels = passes.nest<TileKernelOp>();
  kernels.addPass(createExpandReductionsPass());
  kernels.addPass(createExpandCastsPass({.chip = options.chip}));
  kernels.addPass(createAllocateSharedMemoryPass({.chip = options.chip}));
  kernels.addPass(createPlaceBarriersPass());
  passes.addPass(createConvertFuseToGPUPass({.chip = options.chip}));

  OpPassManager &modules = passes.nest<gpu::GPUModuleOp>();
  modules.addPass(createLowerArithmeticPass(
      {.chip = options.chip, .fastMath = options.fastMath}));
  modules.addPass(createConvertToNVVMPass());
}

namespace {
struct CommandLineOptions : PassPipelineOptions<CommandLineOptions> {
  Option<std::string> chip{*this, "chip",
                           llvm::cl::desc("The GPU to compile for"),
                           llvm::cl::init(defaultChipName.str())};
  Option<bool> fastMath{*this, "fast-math",
                        llvm::cl::desc("Allow approximate arithmetic")};
};
} // namespace

void fuse::registerDeviceLowering() {
  registerFuseSharedMemoryPasses();
  registerFuseToGPUPasses();
  registerFuseArithmeticPasses();
  PassPipelineRegistration<CommandLineOptions>(
      "fuse-lower-device", "Lower tile kernels with layouts to LLVM and NVVM",
      [](OpPassManager &passes, const CommandLineOptions &options) {
        buildDeviceLoweringPipeline(passes, {options.chip, options.fastMath});
      });
}
