//===- ConvertToNVVM.cpp - Upstream's conversions, without its folds ------===//

#include "fuse-mlir/Conversion/FuseToGPU/Passes.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_CONVERTTONVVMPASS
#include "fuse-mlir/Conversion/FuseToGPU/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

static void populatePatterns(LLVMTypeConverter &converter,
                             RewritePatternSet &patterns) {
  populateAffineToStdConversionPatterns(patterns);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  populateNVVMToLLVMConversionPatterns(patterns);
  // NVPTX cannot select most of LLVM's math intrinsics, so libdevice goes
  // first.
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/10);
}

/// An NVVM op for which LLVM has no intrinsic has to become inline PTX.
static bool canTranslate(Operation *op) {
  auto ptx = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
  return !ptx || ptx.hasIntrinsic();
}

namespace {
struct ConvertToNVVM final : fuse::impl::ConvertToNVVMPassBase<ConvertToNVVM> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    if (module.getTargets())
      return;
    LLVMTypeConverter converter(&getContext());
    configureGpuToNVVMTypeConverter(converter);
    RewritePatternSet patterns(&getContext());
    populatePatterns(converter, patterns);

    ConversionTarget target(getContext());
    target.addLegalOp<gpu::GPUModuleOp>();
    target.addLegalDialect<LLVM::LLVMDialect>();
    target.addDynamicallyLegalDialect<NVVM::NVVMDialect>(canTranslate);
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    if (failed(
            applyFullConversion(module, target, std::move(patterns), config)))
      signalPassFailure();
  }
};
} // namespace
