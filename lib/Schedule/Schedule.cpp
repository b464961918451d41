//===- Schedule.cpp - The fuse-schedule pass ------------------------------===//

#include "fuse-mlir/Schedule/Passes.h"

#include "Dispatch.h"
#include "Notes.h"
#include "ProductEmitter.h"
#include "StoredLocals.h"
#include "TileEmitter.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Threading.h"
#include "llvm/ADT/ScopeExit.h"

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
  /// Those of every launch.
  SmallVector<Update> updates = {};
  std::optional<Partition> partition = std::nullopt;
  KernelModel *model = nullptr;
  SmallVector<Variants, 1> walks = {};

  /// Touches nothing outside the kernel, so that kernels can go in parallel.
  void schedule(const ScheduleOptions &options) {
    partition = partitionAtLeastCost(kernel, updates);
    model = partition->model.get();
    for (const Walk &walk : partition->walks)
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

  /// The tile kernels that are in no module yet.
  SmallVector<TileKernelOp> getEmitted() {
    SmallVector<TileKernelOp> emitted;
    for (Variants &variants : walks)
      for (Variant &variant : variants)
        for (Step &step : variant.steps)
          if (step.kernel)
            emitted.push_back(step.kernel);
    return emitted;
  }

  void replace(SymbolTable &symbols, const Chip &chip, bool remarks) {
    SmallVector<TileKernelOp> emitted = getEmitted();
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
    // The checks speak of the author's buffers alone.
    std::optional<KernelModel> original;
    if (partition->copy)
      original.emplace(kernel);
    for (LaunchOp launch : launches) {
      checkSizes(launch, original ? *original : *model, chip);
      dispatch(launch, *model, walks, chip);
    }
    walks.clear();
    partition.reset();
    kernel.erase();
  }
};

/// A kernel is copied for each further way in which it is launched in place.
std::vector<ScheduledKernel> collectKernels(ModuleOp module,
                                            SymbolTable &symbols) {
  std::vector<ScheduledKernel> all;
  DenseMap<StringRef, SmallVector<size_t, 1>> copies;
  for (KernelOp kernel : module.getOps<KernelOp>()) {
    copies[kernel.getSymName()] = {all.size()};
    all.push_back({kernel});
  }
  SmallVector<LaunchOp> launches;
  module.walk([&](LaunchOp launch) {
    if (copies.contains(launch.getKernel()) &&
        launch->getParentOfType<ModuleOp>() == module)
      launches.push_back(launch);
  });

  for (LaunchOp launch : launches) {
    SmallVector<Update> updates = findUpdates(launch);
    SmallVector<size_t, 1> &known = copies[launch.getKernel()];
    size_t *place = llvm::find_if(known, [&](size_t i) {
      return all[i].launches.empty() || all[i].updates == updates;
    });
    if (place == known.end()) {
      KernelOp original = all[known.front()].kernel;
      KernelOp copy = original.clone();
      symbols.insert(copy, original->getIterator());
      place = &known.emplace_back(all.size());
      all.push_back({copy});
    }
    all[*place].updates = updates;
    all[*place].launches.push_back(launch);
  }
  return all;
}

struct Scheduler : fuse::impl::SchedulePassBase<Scheduler> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    const Chip *target = lookupChipOrError(chip, module.getLoc());
    if (!target || failed(verifyProductTile(matmulTile, module.getLoc())))
      return signalPassFailure();
    ScheduleOptions options{*target, allowTf32, fastMath,
                            llvm::to_vector(matmulTile)};

    SymbolTable symbols(module);
    std::vector<ScheduledKernel> all = collectKernels(module, symbols);

    llvm::scope_exit eraseUnplaced([&] {
      for (ScheduledKernel &scheduled : all)
        for (TileKernelOp kernel : scheduled.getEmitted())
          kernel.erase();
    });

    // A few at a time, since traces are far larger than the IR.
    constexpr size_t batch = 32;
    for (MutableArrayRef rest(all); !rest.empty();
         rest = rest.drop_front(std::min(batch, rest.size()))) {
      parallelForEach(&getContext(), rest.take_front(batch),
                      [&](ScheduledKernel &each) { each.schedule(options); });
      for (ScheduledKernel &scheduled : rest.take_front(batch)) {
        if (failed(scheduled.verify(options)))
          return signalPassFailure();
        scheduled.replace(symbols, *target, remarks);
      }
    }
  }
};

} // namespace
