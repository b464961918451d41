//===- EmitBinaries.cpp - From gpu.module to gpu.binary -------------------===//

#include "Ptxas.h"
#include "fuse-mlir/Runtime/Abi.h"
#include "fuse-mlir/Target/CodeGen.h"
#include "fuse-mlir/Target/Passes.h"
#include "fuse-mlir/Target/Subprocess.h"
#include "fuse-mlir/Target/Toolkit.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Threading.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"

#include <mutex>

namespace mlir::fuse {
#define GEN_PASS_DEF_EMITBINARIESPASS
#include "fuse-mlir/Target/Passes.h.inc"
} // namespace mlir::fuse

using namespace mlir;
using namespace mlir::fuse;

/// A batch is closed once it has this many ops, by when the fixed costs of
/// LLVM and ptxas are a small part of the whole.
constexpr size_t opsPerBatch = 4000;

namespace {
/// The modules that become one binary.
struct Batch {
  SmallVector<gpu::GPUModuleOp> modules;
  SmallVector<LLVM::LLVMFuncOp> kernels;
  /// What the kernels were called before.
  SmallVector<StringAttr> sourceNames;
  size_t numOps = 0;
  std::string ptx;
  Cubin cubin;
};

struct EmitBinariesPass final
    : fuse::impl::EmitBinariesPassBase<EmitBinariesPass> {
  using Base::Base;
  void runOnOperation() override;

  LogicalResult compile(Batch &batch, const Chip &target, StringRef ptxas);
  llvm::Error save(Batch &batch, StringRef extension, StringRef contents);

  KernelProgress progress;
};
} // namespace

static SmallVector<LLVM::LLVMFuncOp> getKernels(gpu::GPUModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<LLVM::LLVMFuncOp>(), [](LLVM::LLVMFuncOp function) {
        return function->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName());
      });
}

static SmallVector<Batch, 0> formBatches(ModuleOp root) {
  SmallVector<Batch, 0> batches;
  for (auto module : root.getOps<gpu::GPUModuleOp>()) {
    SmallVector<LLVM::LLVMFuncOp> kernels = getKernels(module);
    if (module.getTargets() || kernels.empty())
      continue;
    if (batches.empty() || batches.back().numOps >= opsPerBatch)
      batches.emplace_back();
    Batch &batch = batches.back();
    batch.modules.push_back(module);
    llvm::append_range(batch.kernels, kernels);
    module.walk([&](Operation *) { ++batch.numOps; });
  }
  return batches;
}

/// Returns a PTX identifier like `name` that is not yet `taken`.
static std::string takePtxIdentifier(StringRef name, llvm::StringSet<> &taken) {
  // The name also becomes that of a file.
  std::string base = name.take_front(200).str();
  for (char &c : base)
    if (!llvm::isAlnum(c))
      c = '_';
  // Names in underscores belong to libdevice and to the lowering.
  if (base.empty() || !llvm::isAlpha(base.front()))
    base.insert(0, "k");
  std::string identifier = base;
  for (unsigned i = 1; !taken.insert(identifier).second; ++i)
    identifier = base + "_" + std::to_string(i);
  return identifier;
}

/// Gives the kernels distinct names that PTX allows, and points the launches at
/// the first module of each batch, whose name the binary will take.
static void renameKernels(ModuleOp root, MutableArrayRef<Batch> batches) {
  llvm::StringSet<> taken = {"WARP_SZ", "function_name", "inlined_at"};
  for (Batch &batch : batches)
    for (gpu::GPUModuleOp module : batch.modules)
      for (auto symbol : module.getOps<SymbolOpInterface>())
        if (!llvm::is_contained(batch.kernels, symbol.getOperation()))
          taken.insert(symbol.getName());

  DenseMap<SymbolRefAttr, SymbolRefAttr> renamed;
  auto refer = [](gpu::GPUModuleOp module, LLVM::LLVMFuncOp kernel) {
    return SymbolRefAttr::get(module.getNameAttr(),
                              FlatSymbolRefAttr::get(kernel.getNameAttr()));
  };
  for (Batch &batch : batches) {
    for (LLVM::LLVMFuncOp kernel : batch.kernels) {
      SymbolRefAttr old =
          refer(kernel->getParentOfType<gpu::GPUModuleOp>(), kernel);
      batch.sourceNames.push_back(kernel.getNameAttr());
      kernel.setSymName(takePtxIdentifier(kernel.getName(), taken));
      renamed[old] = refer(batch.modules.front(), kernel);
    }
  }
  root.walk([&](gpu::LaunchFuncOp launch) {
    if (SymbolRefAttr kernel = renamed.lookup(launch.getKernel()))
      launch.setKernelAttr(kernel);
  });
}

/// LLVM aborts on an instruction that the chip lacks, and `fuse.inline` lets an
/// author write any.
static LogicalResult verifyInstructions(gpu::GPUModuleOp module,
                                        const Chip &chip) {
  auto version = NVVM::NVVMCheckSMVersion::getTargetSMVersionFromStr(chip.name);
  auto isAvailable = [&](Operation *op) {
    if (auto redux = dyn_cast<NVVM::ReduxOp>(op))
      return redux.getType().isInteger() || chip.has(ChipFeature::FloatRedux);
    if (auto demanding = dyn_cast<NVVM::RequiresSMInterface>(op))
      return demanding.getRequiredMinSMVersion().isCompatibleWith(version);
    if (isa<NVVM::StMatrixOp>(op))
      return chip.has(ChipFeature::StMatrix);
    if (isa<NVVM::GriddepcontrolOp>(op))
      return chip.has(ChipFeature::DependentLaunch);
    if (isa<NVVM::SetMaxRegisterOp>(op))
      return chip.has(ChipFeature::SetMaxRegisters);
    return true;
  };
  WalkResult walk = module.walk([&](Operation *op) -> WalkResult {
    if (isAvailable(op))
      return success();
    return op->emitOpError("is not available on ") << chip.name;
  });
  return failure(walk.wasInterrupted());
}

static std::unique_ptr<llvm::Module> translate(Batch &batch, const Chip &chip,
                                               llvm::LLVMContext &context) {
  std::unique_ptr<llvm::Module> merged;
  for (gpu::GPUModuleOp module : batch.modules) {
    if (failed(verifyInstructions(module, chip)))
      return nullptr;
    std::unique_ptr<llvm::Module> next =
        translateModuleToLLVMIR(module, context, "fuse");
    if (!next)
      return nullptr;
    // Modules may define the same name, which LLVM resolves only if it is
    // internal.
    for (llvm::GlobalObject &object : next->global_objects()) {
      auto *function = dyn_cast<llvm::Function>(&object);
      if (!object.isDeclaration() &&
          !(function && function->hasKernelCallingConv()))
        object.setLinkage(llvm::GlobalValue::InternalLinkage);
    }
    if (!merged)
      merged = std::move(next);
    else if (llvm::Linker::linkModules(*merged, std::move(next)))
      return nullptr;
  }
  return merged;
}

llvm::Error EmitBinariesPass::save(Batch &batch, StringRef extension,
                                   StringRef contents) {
  if (saveTemps.empty())
    return llvm::Error::success();
  // If this fails, so does the write, with a message that says why.
  std::ignore = llvm::sys::fs::create_directories(saveTemps);
  return writeFile(
      (saveTemps + "/" + batch.kernels.front().getName() + extension).str(),
      contents);
}

/// Returns the place of the kernel that a message of ptxas names, if any.
static Location locate(Batch &batch, StringRef message) {
  SmallVector<StringRef> words;
  llvm::SplitString(message, words, " '\n");
  for (LLVM::LLVMFuncOp kernel : batch.kernels)
    if (llvm::is_contained(words, kernel.getName()))
      return kernel.getLoc();
  return batch.kernels.front().getLoc();
}

LogicalResult EmitBinariesPass::compile(Batch &batch, const Chip &target,
                                        StringRef ptxas) {
  auto holds = [&](llvm::Error error) {
    if (!error)
      return true;
    std::string message = llvm::toString(std::move(error));
    emitError(locate(batch, message), message);
    return false;
  };
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module = translate(batch, target, context);
  if (!module ||
      !holds(emitPtx(*module, target, cudaHome).moveInto(batch.ptx)) ||
      !holds(save(batch, ".ptx", batch.ptx)) ||
      !holds(assemblePtx(batch.ptx, target, ptxas).moveInto(batch.cubin)) ||
      !holds(save(batch, ".cubin", batch.cubin.bytes)))
    return failure();
  for (StringRef warning : batch.cubin.warnings)
    emitWarning(locate(batch, warning)) << "ptxas: " << warning;
  return success();
}

/// Lays out a FuseModule.
static std::string pack(Batch &batch) {
  std::string names;
  for (LLVM::LLVMFuncOp kernel : batch.kernels)
    names += kernel.getName().str() + '\0';

  std::string container(sizeof(FuseModule), '\0');
  auto append = [&](StringRef bytes) {
    container.resize(llvm::alignTo(container.size(), 8));
    FuseModuleSection section = {container.size(), bytes.size()};
    container += bytes;
    return section;
  };
  FuseModule head = {FUSE_MODULE_MAGIC, FUSE_ABI_VERSION,
                     append(batch.cubin.bytes), append(batch.ptx + '\0'),
                     append(names)};
  std::memcpy(container.data(), &head, sizeof(head));
  return container;
}

static gpu::KernelTableAttr describeKernels(Batch &batch, Builder &builder) {
  SmallVector<gpu::KernelMetadataAttr> kernels;
  for (auto [kernel, name] : llvm::zip(batch.kernels, batch.sourceNames)) {
    KernelResources needs = batch.cubin.kernels.lookup(kernel.getName());
    NamedAttribute metadata[] = {
        {"registers", builder.getI64IntegerAttr(needs.registers)},
        {"source_name", name},
        {"spill_bytes", builder.getI64IntegerAttr(needs.spillBytes)},
        {"stack_bytes", builder.getI64IntegerAttr(needs.stackBytes)}};
    kernels.push_back(gpu::KernelMetadataAttr::get(
        kernel.getNameAttr(), kernel.getFunctionType(), /*argAttrs=*/nullptr,
        builder.getDictionaryAttr(metadata)));
  }
  return gpu::KernelTableAttr::get(builder.getContext(), kernels);
}

static void replaceWithBinary(Batch &batch, const Chip &chip) {
  gpu::GPUModuleOp first = batch.modules.front();
  OpBuilder builder(first);
  auto target = NVVM::NVVMTargetAttr::get(
      builder.getContext(), /*optLevel=*/2, "nvptx64-nvidia-cuda", chip.name,
      "+ptx" + std::to_string(chip.ptxVersion));
  Attribute object = gpu::ObjectAttr::get(
      target, gpu::CompilationTarget::Binary,
      builder.getStringAttr(pack(batch)),
      /*properties=*/nullptr, describeKernels(batch, builder));
  gpu::BinaryOp::create(builder, first.getLoc(), first.getName(),
                        /*offloadingHandler=*/nullptr, ArrayRef(object));
  for (gpu::GPUModuleOp module : batch.modules)
    module.erase();
}

void EmitBinariesPass::runOnOperation() {
  ModuleOp root = getOperation();
  const Chip *target = lookupChipOrError(chip, root.getLoc());
  if (!target)
    return signalPassFailure();
  SmallVector<Batch, 0> batches = formBatches(root);
  if (batches.empty())
    return;
  llvm::Expected<std::string> ptxas = findPtxas(cudaHome);
  if (!ptxas) {
    emitError(batches.front().kernels.front().getLoc(),
              llvm::toString(ptxas.takeError()));
    return signalPassFailure();
  }
  renameKernels(root, batches);

  std::mutex mutex;
  size_t done = 0, total = 0;
  for (Batch &batch : batches)
    total += batch.kernels.size();
  if (progress)
    progress(0, total);
  auto compileAndCount = [&](Batch &batch) {
    LogicalResult result = compile(batch, *target, *ptxas);
    std::scoped_lock lock(mutex);
    done += batch.kernels.size();
    if (progress)
      progress(done, total);
    return result;
  };
  if (failed(failableParallelForEach(&getContext(), batches, compileAndCount)))
    return signalPassFailure();
  for (Batch &batch : batches)
    replaceWithBinary(batch, *target);
}

std::unique_ptr<Pass>
fuse::createEmitBinariesPass(EmitBinariesPassOptions options,
                             KernelProgress progress) {
  auto pass = std::make_unique<EmitBinariesPass>(std::move(options));
  pass->progress = std::move(progress);
  return pass;
}
