//===- CreateEntryPoints.cpp - Shape, core and wrapper functions ----------===//

#include "Donation.h"
#include "EntryFunctions.h"
#include "HostFunctions.h"
#include "fuse-mlir/Conversion/Host/Passes.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::fuse {
#define GEN_PASS_DEF_ASSIGNSTREAMPASS
#define GEN_PASS_DEF_CREATEENTRYPOINTSPASS
#include "fuse-mlir/Conversion/Host/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// Returns the type that `function` had before `fuse-bufferize`, or null if it
/// has not been through that pass.
static FunctionType getSignature(func::FuncOp function) {
  auto attribute = function->getAttrOfType<TypeAttr>(signatureAttrName);
  auto type =
      attribute ? dyn_cast<FunctionType>(attribute.getValue()) : nullptr;
  auto matches = [](Type before, Type after) {
    return after == (isa<RankedTensorType>(before)
                         ? EntryPoint::getBufferType(before)
                         : before);
  };
  if (type && function.getBody().hasOneBlock() &&
      isa<func::ReturnOp>(function.front().back()) &&
      llvm::equal(type.getInputs(), function.getArgumentTypes(), matches) &&
      llvm::equal(type.getResults(), function.getResultTypes(), matches))
    return type;
  return nullptr;
}

static LogicalResult verifyLaunches(ModuleOp module) {
  for (Operation &op : *module.getBody()) {
    auto function = dyn_cast<func::FuncOp>(op);
    bool isEntryPoint = function && getSignature(function);
    WalkResult walk = op.walk([&](LaunchOp launch) -> WalkResult {
      if (isEntryPoint && launch.getNumResults() == 0)
        return success();
      return launch.emitOpError("must be in a 'func.func' at the top of the "
                                "module that has been through fuse-bufferize");
    });
    if (walk.wasInterrupted())
      return failure();
  }
  return success();
}

static FailureOr<EntryPoint> describe(func::FuncOp function,
                                      const DeviceAssertions &onDevice) {
  EntryPoint entry;
  entry.name = function.getName();
  entry.type = getSignature(function);
  FailureOr<SmallVector<int64_t>> donors = getDonors(function, entry.type);
  if (failed(donors))
    return failure();
  entry.donors = std::move(*donors);
  for (Value argument : function.getArguments()) {
    auto named = dyn_cast<NameLoc>(argument.getLoc());
    entry.argumentNames.push_back(named ? named.getName().str() : "");
  }
  for (Value result : function.front().back().getOperands())
    entry.isOnHost.push_back(!getResultBuffer(result));
  function.walk([&](LaunchOp launch) {
    entry.numAssertionFlags =
        std::max(entry.numAssertionFlags,
                 onDevice.numFlags.lookup(launch.getKernelAttr().getAttr()));
  });
  llvm::append_range(
      entry.assertions,
      ArrayRef(onDevice.messages).take_front(entry.numAssertionFlags));
  return entry;
}

static LogicalResult split(func::FuncOp function,
                           const DeviceAssertions &onDevice,
                           SymbolTable &symbols, bool keepsWrapper) {
  FailureOr<EntryPoint> entry = describe(function, onDevice);
  if (failed(entry))
    return failure();
  auto insert = [&](OwningOpRef<func::FuncOp> made) -> func::FuncOp {
    if (made) {
      made->setVisibility(function.getVisibility());
      symbols.insert(*made, function->getIterator());
    }
    return made.release();
  };
  // Its name may be that of a function of the runtime.
  if (!keepsWrapper)
    symbols.remove(function);

  alternateLoopBuffers(function);
  FailureOr<BufferPlan> plan =
      planBuffers(function, entry->donors, entry->numAssertionFlags);
  if (failed(plan))
    return failure();
  func::FuncOp shape = insert(createShapeFunction(function, *plan, *entry));
  if (!shape)
    return failure();
  entry->shapeFunction = shape.getName();
  func::FuncOp core = insert(
      createCoreFunction(function, shape, *plan, onDevice, symbols, *entry));
  if (!core)
    return failure();
  entry->attachTo(core);

  if (!keepsWrapper) {
    function.erase();
    return success();
  }
  function->removeAttr(signatureAttrName);
  defineWrapper(function, shape, core, symbols, *entry);
  return success();
}

namespace {
struct CreateEntryPointsPass final
    : fuse::impl::CreateEntryPointsPassBase<CreateEntryPointsPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(verifyLaunches(module)))
      return signalPassFailure();
    FailureOr<DeviceAssertions> onDevice = lowerDeviceAssertions(module);
    if (failed(onDevice))
      return signalPassFailure();
    SymbolTable symbols(module);
    for (func::FuncOp function :
         llvm::filter_to_vector(module.getOps<func::FuncOp>(), getSignature))
      if (failed(split(function, *onDevice, symbols, wrappers)))
        return signalPassFailure();
  }
};

struct AssignStreamPass final
    : fuse::impl::AssignStreamPassBase<AssignStreamPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (EntryPoint::get(function) && !function.isExternal() &&
          function.getNumArguments() != 0 &&
          isa<gpu::AsyncTokenType>(function.getArgumentTypes().back()))
        function.walk([&](gpu::LaunchFuncOp launch) {
          enqueueOn(function.getArguments().back(), launch);
        });
  }

  static void enqueueOn(Value stream, gpu::LaunchFuncOp launch) {
    if (launch.getAsyncToken() || launch.getAsyncObject() ||
        !launch.getAsyncDependencies().empty())
      return;
    std::optional<gpu::KernelDim3> cluster;
    if (launch.hasClusterSize())
      cluster = launch.getClusterSizeOperandValues();
    OpBuilder builder(launch);
    gpu::LaunchFuncOp::create(
        builder, launch.getLoc(), launch.getKernel(),
        launch.getGridSizeOperandValues(), launch.getBlockSizeOperandValues(),
        launch.getDynamicSharedMemorySize(), launch.getKernelOperands(),
        stream.getType(), stream, cluster)
        ->setDiscardableAttrs(launch->getDiscardableAttrDictionary());
    launch.erase();
  }
};
} // namespace
