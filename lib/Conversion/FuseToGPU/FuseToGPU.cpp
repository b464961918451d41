//===- FuseToGPU.cpp - Tile kernels to modules, and their launches --------===//
//
// Each kernel gets a module of its own before it is lowered, so that kernels
// can be lowered, and later compiled, side by side.
//
//===----------------------------------------------------------------------===//

#include "KernelLowering.h"
#include "Legality.h"
#include "fuse-mlir/Conversion/FuseToGPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Threading.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_CONVERTFUSETOGPUPASS
#include "fuse-mlir/Conversion/FuseToGPU/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

static LogicalResult checkLaunch(LaunchOp launch, const SymbolTable &symbols) {
  if (!symbols.lookup<TileKernelOp>(launch.getKernel()))
    return launch.emitOpError(
        "does not start a tile kernel; run fuse-schedule first");
  if (llvm::any_of(launch->getOperandTypes(), llvm::IsaPred<TensorType>))
    return launch.emitOpError(
        "works on tensors; bufferize the host code first");
  return success();
}

static void moveIntoModule(TileKernelOp kernel) {
  OpBuilder builder(kernel);
  Block *body =
      gpu::GPUModuleOp::create(builder, kernel.getLoc(), kernel.getName())
          .getBody();
  kernel->moveBefore(body, body->end());
}

/// Moves `builder` to code that runs only if no side of the grid is 0.
static void skipIfEmpty(ImplicitLocOpBuilder &builder, ValueRange grid) {
  Value hasBlocks;
  for (Value side : grid) {
    if (getConstantIntValue(side).value_or(0) > 0)
      continue;
    Value positive =
        arith::CmpIOp::create(builder, arith::CmpIPredicate::sgt, side,
                              arith::ConstantIndexOp::create(builder, 0));
    hasBlocks = hasBlocks ? arith::AndIOp::create(builder, hasBlocks, positive)
                          : positive;
  }
  if (hasBlocks)
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, hasBlocks, /*withElseRegion=*/false)
            .thenBlock());
}

static void lowerLaunch(LaunchOp launch, const KernelInterface &kernel) {
  ImplicitLocOpBuilder builder(launch.getLoc(), launch);
  skipIfEmpty(builder, launch.getGrid());
  SmallVector<Value> parameters = kernel.getParameters(
      builder, launch.getLoc(),
      launch->getOperands().drop_front(launch.getGrid().size()));

  Value one = arith::ConstantIndexOp::create(builder, 1);
  Value threads = arith::ConstantIndexOp::create(builder, kernel.numThreads);
  Value sharedBytes =
      arith::ConstantIntOp::create(builder, kernel.sharedBytes, /*width=*/32);
  SmallVector<Value> grid = launch.getGrid();
  grid.resize(3, one);
  FlatSymbolRefAttr name = launch.getKernelAttr();
  gpu::LaunchFuncOp::create(builder, SymbolRefAttr::get(name.getAttr(), name),
                            gpu::KernelDim3{grid[0], grid[1], grid[2]},
                            gpu::KernelDim3{threads, one, one}, sharedBytes,
                            parameters);
  launch.erase();
}

namespace {
struct ConvertFuseToGPU final
    : fuse::impl::ConvertFuseToGPUPassBase<ConvertFuseToGPU> {
  using Base::Base;

  void runOnOperation() override {
    const Chip *target = lookupChipOrError(chip, getOperation().getLoc());
    if (!target || failed(convert(getOperation(), *target)))
      signalPassFailure();
  }

  LogicalResult convert(ModuleOp module, const Chip &target) {
    auto kernels = llvm::to_vector(module.getOps<TileKernelOp>());
    SmallVector<LaunchOp> launches;
    module.walk([&](LaunchOp launch) { launches.push_back(launch); });
    SymbolTable symbols(module);
    for (LaunchOp launch : launches)
      if (failed(checkLaunch(launch, symbols)))
        return failure();
    auto check = [&](TileKernelOp kernel) {
      return checkLowerable(kernel, target);
    };
    if (failed(failableParallelForEach(&getContext(), kernels, check)))
      return failure();

    llvm::StringMap<KernelInterface> interfaces;
    for (TileKernelOp kernel : kernels) {
      interfaces.try_emplace(kernel.getName());
      moveIntoModule(kernel);
      module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                      UnitAttr::get(&getContext()));
    }
    auto lower = [&](TileKernelOp kernel) {
      return lowerKernel(kernel, target,
                         interfaces.find(kernel.getName())->second);
    };
    if (failed(failableParallelForEach(&getContext(), kernels, lower)))
      return failure();
    for (LaunchOp launch : launches)
      lowerLaunch(launch, interfaces.at(launch.getKernel()));
    return success();
  }
};
} // namespace
