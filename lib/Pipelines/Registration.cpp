//===- Registration.cpp - Making fuse known to a compiler -----------------===//

#include "fuse-mlir/Pipelines/Registration.h"

#include "fuse-mlir/Conversion/FuseToGPU/Passes.h"
#include "fuse-mlir/Conversion/Host/Passes.h"
#include "fuse-mlir/Dialect/FuseDialect.h"
#include "fuse-mlir/Fusion/Passes.h"
#include "fuse-mlir/Pipelines/Pipelines.h"
#include "fuse-mlir/Schedule/Passes.h"
#include "fuse-mlir/Transforms/Layouts/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

void mlir::fuse::registerDialects(DialectRegistry &registry) {
  registry.insert<FuseDialect>();
  registerAllDialects(registry);
  registerAllExtensions(registry);
  registerLaunchBufferization(registry);

  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  gpu::registerOffloadingLLVMTranslationInterfaceExternalModels(registry);
}

void mlir::fuse::registerPasses() {
  registerFuseFusionPasses();
  registerFuseSchedulePasses();
  registerFuseHostPasses();
  registerFuseLayoutsPasses();
  registerFuseTargetPasses();
  registerFuseToCubinPipeline();
  registerDeviceLowering();
}
