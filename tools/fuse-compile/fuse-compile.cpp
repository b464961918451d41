//===- fuse-compile.cpp - MLIR in, a shared library and its header out ----===//

#include "Console.h"
#include "fuse-mlir/Pipelines/Compile.h"
#include "fuse-mlir/Pipelines/Source.h"
#include "fuse-mlir/Pipelines/TrialRead.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Signals.h"

using namespace mlir;
namespace cl = llvm::cl;

namespace {
struct CommandLine {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> input{cl::Positional, cl::Required, cl::cat(category),
                             cl::desc("<MLIR text or bytecode>")};
  cl::opt<std::string> output{
      "o", cl::Required, cl::value_desc("OUT.so"), cl::cat(category),
      cl::desc("The library to write; its header becomes OUT.h")};
  cl::opt<std::string> chip{"chip", cl::init(fuse::defaultChipName.str()),
                            cl::value_desc("sm_90a"), cl::cat(category),
                            cl::desc("The GPU to compile for (default sm_80)")};
  cl::opt<bool> fastMath{
      "fast-math", cl::cat(category),
      cl::desc("Allow contraction, reciprocals and approximate units")};
  cl::opt<bool> allowTf32{"allow-tf32", cl::cat(category),
                          cl::desc("Let f32 matmuls use tf32")};
  cl::opt<bool> lineInfo{
      "g", cl::cat(category),
      cl::desc("Tie device code to source lines, for profilers")};
  cl::opt<bool> report{"report", cl::cat(category),
                       cl::desc("Print what was fused, and what it costs")};
  cl::opt<std::string> saveTemps{"save-temps", cl::value_desc("DIR"),
                                 cl::cat(category),
                                 cl::desc("Keep the .ptx and .cubin files")};
  cl::opt<std::string> cudaHome{
      "cuda-home", cl::value_desc("DIR"), cl::cat(category),
      cl::desc("The CUDA Toolkit that has ptxas and libdevice")};
};
} // namespace

static std::string findRuntime(const char *argv0) {
  SmallString<128> path(llvm::sys::fs::getMainExecutable(
      argv0, reinterpret_cast<void *>(&findRuntime)));
  llvm::sys::path::append(path, "../../lib/libfuse_runtime.so");
  llvm::sys::path::remove_dots(path, /*remove_dot_dot=*/true);
  return path.str().str();
}

static fuse::CompileOptions getOptions(const CommandLine &flags) {
  fuse::CompileOptions options;
  options.pipeline.chip = flags.chip;
  options.pipeline.fastMath = flags.fastMath;
  options.pipeline.allowTf32 = flags.allowTf32;
  options.pipeline.lineInfo = flags.lineInfo;
  options.pipeline.cudaHome = flags.cudaHome;
  options.pipeline.saveTemps = flags.saveTemps;
  options.output = flags.output;
  options.onTemporaryFile = [](StringRef path) {
    llvm::sys::RemoveFileOnSignal(path);
  };
  return options;
}

static LogicalResult compile(StringRef input, fuse::CompileOptions options) {
  fuse::ProgressLine progress;
  // Somebody may be typing the input.
  if (input != "-")
    progress.setActivity("reading");
  auto buffer = fuse::openSourceAfterTrial(input);
  if (!buffer) {
    progress.interrupt(
        [&] { llvm::errs() << llvm::toString(buffer.takeError()) << "\n"; });
    return failure();
  }
  progress.setActivity("reading");
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  MLIRContext context;
  fuse::configureContext(context);
  fuse::DiagnosticPrinter printer(*sources, context, progress,
                                  /*showsRemarks=*/options.report != nullptr);

  options.onProgress = [&](StringRef text) { progress.setActivity(text); };
  OwningOpRef<ModuleOp> module = fuse::parseSource(sources, context);
  return module ? fuse::compileToLibrary(*module, options) : failure();
}

int main(int argc, char **argv) {
  llvm::InitLLVM init(argc, argv);
  CommandLine flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::SetVersionPrinter(
      [](raw_ostream &out) { out << "fuse-compile " FUSE_VERSION "\n"; });
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles linalg or fuse IR to a library of fused kernels\n");
  if (llvm::sys::fs::equivalent(flags.input, flags.output)) {
    fuse::printError("the output would overwrite the input");
    return EXIT_FAILURE;
  }

  std::string report;
  llvm::raw_string_ostream reportStream(report);
  fuse::CompileOptions options = getOptions(flags);
  options.runtime = findRuntime(argv[0]);
  options.report = flags.report ? &reportStream : nullptr;
  if (failed(compile(flags.input, options)))
    return EXIT_FAILURE;
  llvm::outs() << report;
  return EXIT_SUCCESS;
}
