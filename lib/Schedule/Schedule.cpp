//===- Schedule.cpp - The fuse-schedule pass ------------------------------===//

#include "fuse-mlir/Schedule/Passes.h"

#include "Dispatch.h"
#include "Notes.h"
#include "ProductEmitter.h"
#include "TileEmitter.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Threading.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "fuse-mlir/Schedule/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

namespace {

struct ScheduledKernel {
  KernelOp kernel;
  SmallVector<LaunchOp, 1> launches = {};
  std::unique_ptr<KernelModel> model = nullptr;
  SmallVector<Variants, 1> walks = {};

  /// Touches nothing outside the kernel, so that kernels can go in parallel.
  void schedule(const ScheduleOptions &options) {
    model = std::make_unique<KernelModel>(kernel);
    for (const Walk &walk : partitionKernel(*model))
      walks.push_back(planVariants(*model, walk, options));
    if (model->isTooLarge())
      return;
    for (Variants &variants : walks) {
      for (Variant &variant : variants) {
        llvm::for_each(variant.steps, variant.steps.front().product
                                          ? emitProductKernel
                                          : emitTileKernel);
        attachNotes(variant, /*isAlone=*/walks.size() == 1);
      }
    }
  }

  LogicalResult verify(const ScheduleOptions &options) {
    if (model->isTooLarge())
      return reportTooLarge();
    for (const Variants &variants : walks)
      for (const Variant &variant : variants)
        if (const ProductPlan *plan = variant.steps.front().product.get();
            plan && !options.productTile.empty() &&
            failed(plan->verifyFits(options.chip)))
          return failure();
    return success();
  }

  LogicalResult reportTooLarge() {
    InFlightDiagnostic error =
        emitError(kernel.getLoc(),
                  "one point of this kernel evaluates more than ")
        << KernelModel::maxEvaluations << " blocks";
    error.attachNote() << "a local is computed at each place where it is read; "
                          "write one out in an earlier kernel";
    return error;
  }

  void replace(SymbolTable &symbols, const Chip &chip, bool remarks) {
    SmallVector<TileKernelOp> emitted;
    for (Variants &variants : walks)
      for (Variant &variant : variants)
        for (Step &step : variant.steps)
          emitted.push_back(step.kernel);
    Block::iterator place = std::next(kernel->getIterator());
    symbols.remove(kernel);
    for (auto [i, tileKernel] : llvm::enumerate(emitted)) {
      if (emitted.size() > 1)
        tileKernel.setSymName((kernel.getSymName() + "_v" + Twine(i)).str());
      symbols.insert(tileKernel, place);
    }
    for (const Variants &variants : walks)
      for (const Variant &variant : variants)
        if (remarks)
          remarkOnSlowPath(variant, chip);
    for (LaunchOp launch : launches)
      dispatch(launch, *model, walks, chip);
    walks.clear();
    kernel.erase();
  }
};

struct Scheduler : fuse::impl::SchedulePassBase<Scheduler> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Chip *target = lookupChipOrError(chip, module.getLoc());
    if (!target || failed(verifyProductTile(matmulTile, module.getLoc())))
      return signalPassFailure();
    ScheduleOptions options{*target, allowTf32, fastMath,
                            llvm::to_vector(matmulTile)};

    llvm::MapVector<StringRef, ScheduledKernel, DenseMap<StringRef, unsigned>,
                    SmallVector<std::pair<StringRef, ScheduledKernel>, 0>>
        kernels;
    for (KernelOp kernel : module.getOps<KernelOp>())
      kernels[kernel.getSymName()].kernel = kernel;
    module.walk([&](LaunchOp launch) {
      auto *found = kernels.find(launch.getKernel());
      if (found != kernels.end() &&
          launch->getParentOfType<ModuleOp>() == module)
        found->second.launches.push_back(launch);
    });

    // A few at a time, since traces are far larger than the IR.
    constexpr size_t batch = 32;
    SymbolTable symbols(module);
    auto all = kernels.takeVector();
    for (MutableArrayRef rest(all); !rest.empty();
         rest = rest.drop_front(std::min(batch, rest.size()))) {
      parallelForEach(&getContext(), rest.take_front(batch),
                      [&](auto &entry) { entry.second.schedule(options); });
      for (auto &[name, scheduled] : rest.take_front(batch)) {
        if (failed(scheduled.verify(options)))
          return signalPassFailure();
        scheduled.replace(symbols, *target, remarks);
        scheduled.model.reset();
      }
    }
  }
};

} // namespace
