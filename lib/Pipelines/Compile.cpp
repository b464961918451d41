//===- Compile.cpp - From a module to a shared library --------------------===//

#include "fuse-mlir/Pipelines/Compile.h"

#include "Library.h"
#include "Report.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "fuse-mlir/Pipelines/PendingFile.h"
#include "fuse-mlir/Pipelines/Registration.h"
#include "fuse-mlir/Target/CodeGen.h"
#include "fuse-mlir/Target/Subprocess.h"
#include "fuse-mlir/Target/Toolkit.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::fuse;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

void fuse::configureContext(MLIRContext &context) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
}

static LogicalResult verifyProgram(ModuleOp module) {
  for (Operation &op : *module.getBody())
    if (!isa<func::FuncOp, KernelOp, TileKernelOp, memref::GlobalOp,
             ml_program::GlobalOp>(op))
      return emitError(op.getLoc()) << "cannot compile '" << op.getName()
                                    << "' at the top of a module";
  if (llvm::none_of(module.getOps<func::FuncOp>(),
                    [](func::FuncOp function) { return function.isPublic(); }))
    return emitError(module.getLoc(), "there is no public function to compile");
  return success();
}

/// Returns a C identifier like `name` that is not yet `taken`.
static std::string takeCIdentifier(StringRef name, llvm::StringSet<> &taken) {
  std::string base;
  for (char c : name)
    base += llvm::isAlnum(c) ? c : '_';
  std::string identifier = base;
  for (unsigned i = 2; !taken.insert(identifier).second; ++i)
    identifier = base + "_" + std::to_string(i);
  return identifier;
}

/// "out/libmodel.so" gives "model".
static std::string getPrefix(StringRef output) {
  StringRef name = path::stem(output);
  if (name.size() > 3)
    name.consume_front("lib");
  llvm::StringSet<> none;
  bool startsWell = !name.empty() && llvm::isAlpha(name.front());
  return (startsWell ? "" : "model_") + takeCIdentifier(name, none);
}

/// Lists the entry points, and gives their functions names that mean nothing to
/// LLVM.
static LibraryInterface describeLibrary(ModuleOp module,
                                        const CompileOptions &options) {
  LibraryInterface library = {
      options.pipeline.chip, getPrefix(options.output), {}};
  SymbolTable symbols(module);
  llvm::StringSet<> taken;
  for (auto core : module.getOps<func::FuncOp>()) {
    std::optional<EntryPoint> entry = EntryPoint::get(core);
    if (!entry)
      continue;
    std::string identifier = takeCIdentifier(entry->name, taken);
    auto shape = symbols.lookup<func::FuncOp>(entry->shapeFunction);
    entry->shapeFunction = "fuse.shape." + identifier;
    core.walk([&](func::CallOp call) {
      if (call.getCallee() == shape.getName())
        call.setCallee(entry->shapeFunction);
    });
    shape.setName(entry->shapeFunction);
    core.setName("fuse.core." + identifier);
    library.functions.push_back({std::move(*entry), core.getName().str(),
                                 library.prefix + "_" + identifier});
  }
  return library;
}

static llvm::ErrorOr<std::string> findLinker() {
  llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName("ld");
  if (!linker)
    linker = llvm::sys::findProgramByName("ld", {"/usr/bin"});
  if (!linker)
    linker = llvm::sys::findProgramByName("ld.lld");
  return linker;
}

static llvm::Error link(StringRef code, const ConstantPool &pool,
                        StringRef destination, const CompileOptions &options) {
  llvm::ErrorOr<std::string> linker = findLinker();
  if (!linker)
    return llvm::createStringError("cannot find a linker; install binutils");
  if (!fs::is_regular_file(options.runtime))
    return llvm::createStringError("cannot find the runtime at '" +
                                   options.runtime + "'");

  llvm::Expected<TemporaryDirectory> scratch = TemporaryDirectory::create();
  if (!scratch)
    return scratch.takeError();
  std::string codeFile = scratch->getFile("host.o");
  std::string poolFile = scratch->getFile("constants.o");
  if (options.onTemporaryFile)
    options.onTemporaryFile(poolFile);
  if (llvm::Error error = writeFile(codeFile, code))
    return error;
  if (llvm::Error error = writeFile(
          poolFile, [&](raw_ostream &file) { pool.writeObject(file, code); }))
    return error;
  return runProgram({*linker, "-shared", "-o", destination, codeFile, poolFile,
                     options.runtime, "-soname", path::filename(options.output),
                     "--enable-new-dtags", "-rpath", "$ORIGIN", "-rpath",
                     path::parent_path(options.runtime)},
                    *scratch)
      .takeError();
}

static std::string getHeaderPath(StringRef output) {
  SmallString<128> header(output);
  path::replace_extension(header, "h");
  return header.str().str();
}

/// So that a mistyped path does not cost a whole compile.
static llvm::Error checkOutputs(StringRef output) {
  if (getHeaderPath(output) == output)
    return llvm::createStringError("the library cannot be named '" + output +
                                   "', which is the name of its header");
  if (llvm::Error error = PendingFile(output).create())
    return error;
  return PendingFile(getHeaderPath(output)).create();
}

static llvm::Error writeOutputs(llvm::Module &host, const ConstantPool &pool,
                                const LibraryInterface &library,
                                const CompileOptions &options) {
  llvm::Expected<std::string> code = emitHostObject(host);
  if (!code)
    return code.takeError();
  if (options.onProgress)
    options.onProgress("linking");
  PendingFile binary(options.output), header(getHeaderPath(options.output));
  for (PendingFile *file : {&binary, &header}) {
    if (llvm::Error error = file->create())
      return error;
    if (options.onTemporaryFile)
      options.onTemporaryFile(file->getDraft());
  }

  if (llvm::Error error = writeFile(header.getDraft(), [&](raw_ostream &out) {
        printCHeader(out, library);
      }))
    return error;
  if (llvm::Error error = link(*code, pool, binary.getDraft(), options))
    return error;
  if (llvm::Error error = header.commit())
    return error;
  return binary.commit();
}

/// Erases the declarations and globals that nothing uses any more.
static void eraseLeftovers(ModuleOp module) {
  for (auto global :
       llvm::make_early_inc_range(module.getOps<ml_program::GlobalOp>()))
    global.erase();
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (function.isExternal() && function.symbolKnownUseEmpty(module))
      function.erase();
}

LogicalResult fuse::compileToLibrary(ModuleOp module,
                                     const CompileOptions &options) {
  auto holds = [&](llvm::Error error) {
    if (!error)
      return true;
    emitError(UnknownLoc::get(module.getContext()),
              llvm::toString(std::move(error)));
    return false;
  };
  if (!lookupChipOrError(options.pipeline.chip, module.getLoc()) ||
      failed(verifyProgram(module)) || !holds(checkOutputs(options.output)))
    return failure();
  auto announce = [&](StringRef activity) {
    if (options.onProgress)
      options.onProgress(activity);
  };
  PipelineOptions pipeline = options.pipeline;
  pipeline.standalone = true;
  pipeline.remarks |= options.report != nullptr;
  pipeline.onKernelCompiled = [&](size_t done, size_t total) {
    announce(llvm::formatv("compiling kernels: {0} of {1}", done, total).str());
  };
  auto runStage = [&](StringRef activity, auto build) {
    announce(activity);
    PassManager passes(module.getContext());
    build(passes, pipeline);
    return succeeded(passes.run(module));
  };

  if (!runStage("fusing and scheduling", buildTileStage) ||
      !runStage("planning memory", buildHostStage))
    return failure();
  FailureOr<ConstantPool> pool = ConstantPool::take(module);
  Report report(module);
  if (failed(pool) || !runStage("lowering kernels", buildBinaryStage))
    return failure();
  report.addResources(module);

  announce("compiling host code");
  eraseLeftovers(module);
  LibraryInterface library = describeLibrary(module, options);
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> host = translateHostCode(module, context);
  if (!host)
    return failure();
  addCInterface(*host, library, *pool);
  if (!holds(writeOutputs(*host, *pool, library, options)))
    return failure();
  if (options.report)
    report.print(*options.report, pipeline.chip);
  return success();
}

std::string fuse::getLibraryPath(const void *address) {
  Dl_info library;
  SmallString<128> real;
  if (dladdr(address, &library))
    std::ignore = fs::real_path(library.dli_fname, real);
  return real.str().str();
}

SmallVector<std::string> fuse::getCompilerFiles(const CompileOptions &options) {
  SmallVector<std::string> files = {
      getLibraryPath(reinterpret_cast<void *>(&findLinker)),
      getLibraryPath(reinterpret_cast<void *>(&registerPassManagerCLOptions)),
      getLibraryPath(reinterpret_cast<void *>(&fs::getMainExecutable)),
      options.runtime};
  for (auto find : {findPtxas, findLibdevice})
    if (auto file = llvm::expectedToOptional(find(options.pipeline.cudaHome)))
      files.push_back(*file);
  if (llvm::ErrorOr<std::string> linker = findLinker())
    files.push_back(*linker);
  return files;
}
