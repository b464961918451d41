//===- HostToLLVM.cpp - Upstream's lowering of host code, in one go -------===//
//
// Nothing is folded on the way: some of upstream's folds change roundings.
//
//===----------------------------------------------------------------------===//

#include "Library.h"

#include "fuse-mlir/Conversion/Host/Branches.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/GPUCommon/GPUCommonPass.h"
#include "mlir/Conversion/IndexToLLVM/IndexToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using namespace mlir::fuse;

/// Rewrites the ops that have no direct lowering.
static void expand(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<memref::ExpandShapeOp, memref::CollapseShapeOp, memref::SubViewOp,
            affine::AffineDelinearizeIndexOp, affine::AffineLinearizeIndexOp>(
            op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  module.getContext()->loadDialect<affine::AffineDialect>();
  RewritePatternSet patterns(module.getContext());
  memref::populateExpandStridedMetadataPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  GreedyRewriteConfig config;
  config.setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
      .enableFolding(false);
  // An op that is left is reported by the conversion.
  std::ignore = applyOpPatternsGreedily(ops, std::move(patterns), config);
}

static LogicalResult convertToLLVM(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  index::populateIndexToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns,
                                       /*approximateLog1p=*/false);
  // LLVM would compute expm1 as exp minus one.
  populateMathToLibmConversionPatterns(patterns, /*benefit=*/2);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateGpuToLLVMConversionPatterns(converter, patterns);

  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp, gpu::BinaryOp>();
  target.addDynamicallyLegalOp<gpu::LaunchFuncOp>(
      [&](Operation *op) { return converter.isLegal(op); });
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);
  return success();
}

/// The two stack slots of a launch: an array of pointers, and the values that
/// they point at.
static SetVector<llvm::AllocaInst *> getSlots(llvm::CallInst &launch) {
  constexpr unsigned parametersOperand = 9;
  SetVector<llvm::AllocaInst *> slots;
  auto add = [&](llvm::Value *pointer) {
    slots.insert(cast<llvm::AllocaInst>(llvm::getUnderlyingObject(pointer)));
  };
  add(launch.getArgOperand(parametersOperand));
  for (llvm::User *element : slots.front()->users())
    for (llvm::User *user : element->users())
      if (auto *store = dyn_cast<llvm::StoreInst>(user))
        add(store->getValueOperand());
  return slots;
}

/// Upstream allocates each launch's parameters where it stands, so a long loop
/// or a large model would overflow the stack. The driver copies them, so
/// launches can share.
static void shareParameterSlots(llvm::Module &module) {
  llvm::Function *launcher = module.getFunction("mgpuLaunchKernel");
  if (!launcher)
    return;
  using Kind = std::tuple<llvm::Function *, llvm::Type *, llvm::Value *>;
  DenseMap<Kind, llvm::AllocaInst *> shared;
  for (llvm::User *launch : launcher->users()) {
    for (llvm::AllocaInst *slot : getSlots(*cast<llvm::CallInst>(launch))) {
      llvm::Function *function = slot->getFunction();
      auto [first, isNew] = shared.try_emplace(
          {function, slot->getAllocatedType(), slot->getArraySize()}, slot);
      if (isNew) {
        slot->moveBefore(function->getEntryBlock().begin());
      } else {
        slot->replaceAllUsesWith(first->second);
        slot->eraseFromParent();
      }
    }
  }
}

std::unique_ptr<llvm::Module>
fuse::translateHostCode(ModuleOp module, llvm::LLVMContext &context) {
  expand(module);
  expandHostArithmetic(module);
  module.getContext()->loadDialect<cf::ControlFlowDialect>();
  lowerToBranches(module, [](Operation *op) {
    return isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op);
  });
  if (failed(convertToLLVM(module)))
    return nullptr;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context, "fuse");
  if (!translated)
    return nullptr;
  shareParameterSlots(*translated);
  defineBFloatConversions(*translated);
  return translated;
}
