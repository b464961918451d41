//===- CodeGen.cpp - From LLVM IR to PTX or to a host object --------------===//

#include "fuse-mlir/Target/CodeGen.h"

#include "PredicatedLoads.h"
#include "SignedZeros.h"
#include "Unpacking.h"
#include "fuse-mlir/Target/Toolkit.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/IPO/Internalize.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/DCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Vectorize/VectorCombine.h"

#include <mutex>

using namespace llvm;
using mlir::fuse::Chip;

namespace {
/// Keeps the errors that LLVM reports. Left to itself, it prints them and
/// exits.
class ErrorCollector {
public:
  explicit ErrorCollector(LLVMContext &context) : context(context) {
    context.setDiagnosticHandlerCallBack(collect, &messages);
  }
  ErrorCollector(const ErrorCollector &) = delete;
  ~ErrorCollector() { context.setDiagnosticHandlerCallBack(nullptr); }

  Error takeError() {
    if (messages.empty())
      return Error::success();
    return createStringError(StringRef(messages).rtrim());
  }

private:
  static void collect(const DiagnosticInfo *info, void *messages) {
    if (info->getSeverity() != DS_Error)
      return;
    raw_string_ostream stream(*static_cast<std::string *>(messages));
    DiagnosticPrinterRawOStream printer(stream);
    info->print(printer);
    stream << '\n';
  }

  LLVMContext &context;
  std::string messages;
};
} // namespace

static void registerTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    InitializeNativeTarget();
    InitializeNativeTargetAsmPrinter();
  });
}

/// Creates the machine and makes it the target of `module`.
static Expected<std::unique_ptr<TargetMachine>>
attachTarget(Module &module, const Triple &triple, StringRef processor,
             StringRef features, const TargetOptions &options,
             CodeGenOptLevel level) {
  registerTargets();
  std::string reason;
  const Target *target = TargetRegistry::lookupTarget(triple, reason);
  if (!target)
    return createStringError(reason);
  std::unique_ptr<TargetMachine> machine(target->createTargetMachine(
      triple, processor, features, options, Reloc::PIC_, std::nullopt, level));
  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  return machine;
}

static void optimise(Module &module, TargetMachine &machine,
                     function_ref<ModulePassManager(PassBuilder &)> build) {
  // Schedules have chosen the vectors already.
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.LoopInterleaving = false;
  tuning.SLPVectorization = false;
  // This would split a wide load whose elements are truncated into narrow ones,
  // and drop `invariant.load`, which `ld.global.nc` needs, from what it
  // rewrites.
  PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback(
      [](StringRef pass, const Any &) {
        return pass != VectorCombinePass::name();
      });

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  build(builder).run(module, modules);
}

static Expected<std::string> emit(Module &module, TargetMachine &machine,
                                  CodeGenFileType type,
                                  ErrorCollector &errors) {
  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
    return createStringError("this LLVM cannot emit code for " +
                             machine.getTargetTriple().str());
  passes.run(module);
  if (Error error = errors.takeError())
    return error;
  return std::string(code);
}

//===----------------------------------------------------------------------===//
// Device
//===----------------------------------------------------------------------===//

/// libdevice asks by `__nvvm_reflect` whether it has to round correctly. LLVM
/// answers no, which would make its square root an approximation.
static void demandCorrectRounding(Module &module) {
  Function *reflect = module.getFunction("__nvvm_reflect");
  if (!reflect)
    return;
  for (User *call : make_early_inc_range(reflect->users())) {
    StringRef question;
    if (!getConstantStringInfo(call->getOperand(0), question) ||
        !question.starts_with("__CUDA_PREC_"))
      continue;
    call->replaceAllUsesWith(ConstantInt::get(call->getType(), 1));
    cast<Instruction>(call)->eraseFromParent();
  }
}

static Error linkLibdevice(Module &module, StringRef cudaHome) {
  if (none_of(module, [](const Function &function) {
        return function.isDeclaration() && !function.use_empty() &&
               function.getName().starts_with("__nv_");
      }))
    return Error::success();

  Expected<std::string> path = mlir::fuse::findLibdevice(cudaHome);
  if (!path)
    return path.takeError();
  SMDiagnostic reason;
  std::unique_ptr<Module> library =
      getLazyIRFileModule(*path, reason, module.getContext());
  if (!library)
    return createStringError("cannot read libdevice from '" + *path +
                             "': " + reason.getMessage());
  library->setTargetTriple(module.getTargetTriple());
  library->setDataLayout(module.getDataLayout());
  auto internalise = [](Module &linked, const StringSet<> &imported) {
    internalizeModule(linked, [&](const GlobalValue &value) {
      return !imported.contains(value.getName());
    });
  };
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded,
                          internalise))
    return createStringError("cannot link libdevice from '" + *path + "'");
  demandCorrectRounding(module);
  return Error::success();
}

/// ptxas ends the name in a `.file` at any quote, even one after a backslash.
static void spellQuotesInOctal(std::string &ptx) {
  for (size_t at = ptx.find('\\'); at != std::string::npos;
       at = ptx.find('\\', at + 2))
    if (ptx[at + 1] == '"')
      ptx.replace(at + 1, 1, "042");
}

Expected<std::string> mlir::fuse::emitPtx(Module &module, const Chip &chip,
                                          StringRef cudaHome) {
  llvm::TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  auto machine = attachTarget(module, Triple("nvptx64-nvidia-cuda"), chip.name,
                              "+ptx" + std::to_string(chip.ptxVersion), options,
                              CodeGenOptLevel::Default);
  if (!machine)
    return machine.takeError();
  ErrorCollector errors(module.getContext());
  if (Error error = linkLibdevice(module, cudaHome))
    return error;
  optimise(module, **machine, [](PassBuilder &builder) {
    ModulePassManager passes =
        builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2);
    FunctionPassManager late;
    late.addPass(mlir::fuse::UnpackInPairsPass());
    late.addPass(mlir::fuse::SimplifyPredicatedLoadsPass());
    late.addPass(EarlyCSEPass());
    late.addPass(ADCEPass());
    late.addPass(mlir::fuse::KeepSignedZerosPass());
    passes.addPass(createModuleToFunctionPassAdaptor(std::move(late)));
    return passes;
  });
  Expected<std::string> ptx =
      emit(module, **machine, CodeGenFileType::AssemblyFile, errors);
  if (ptx)
    spellQuotesInOctal(*ptx);
  return ptx;
}

//===----------------------------------------------------------------------===//
// Host
//===----------------------------------------------------------------------===//

Expected<std::string> mlir::fuse::emitHostObject(Module &module) {
  llvm::TargetOptions options;
  // lld never runs the constructors of the older .ctors section.
  options.UseInitArray = true;
  // Constants may lie over 2 GB away, so their addresses must stay in the GOT.
  options.MCOptions.X86RelaxRelocations = false;
  auto machine = attachTarget(module, Triple(sys::getProcessTriple()),
                              /*processor=*/"", /*features=*/"", options,
                              CodeGenOptLevel::None);
  if (!machine)
    return machine.takeError();
  ErrorCollector errors(module.getContext());
  // Takes memref descriptors apart. They are most of the code, and the fast
  // instruction selector gives up on them.
  optimise(module, **machine, [](PassBuilder &) {
    ModulePassManager passes;
    passes.addPass(createModuleToFunctionPassAdaptor(EarlyCSEPass()));
    passes.addPass(createModuleToFunctionPassAdaptor(DCEPass()));
    return passes;
  });
  return emit(module, **machine, CodeGenFileType::ObjectFile, errors);
}
