//===- fuse-opt.cpp - mlir-opt with the fuse dialect and passes -----------===//

#include "fuse-mlir/Pipelines/PendingFile.h"
#include "fuse-mlir/Pipelines/Registration.h"
#include "fuse-mlir/Pipelines/TrialRead.h"
#include "fuse-mlir/Target/Subprocess.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Signals.h"

/// Unlike mlir-opt, keeps the old file until `write` has succeeded. It may be
/// the input.
static llvm::Error
writeOutput(llvm::StringRef path,
            llvm::function_ref<bool(llvm::raw_ostream &)> write) {
  bool isComplete = false;
  auto run = [&](llvm::raw_ostream &out) { isComplete = write(out); };
  if (path == "-") {
    run(llvm::outs());
    return llvm::Error::success();
  }
  if (bool isDevice = false;
      !llvm::sys::fs::is_other(path, isDevice) && isDevice)
    return mlir::fuse::writeFile(path, run);
  mlir::fuse::PendingFile file(path);
  if (llvm::Error error = file.create())
    return error;
  llvm::sys::RemoveFileOnSignal(file.getDraft());
  if (llvm::Error error = mlir::fuse::writeFile(file.getDraft(), run))
    return error;
  return isComplete ? file.commit() : llvm::Error::success();
}

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::fuse::registerDialects(registry);
  mlir::registerAllPasses();
  mlir::fuse::registerPasses();

  llvm::InitLLVM init(argc, argv);
  auto [inputPath, outputPath] = mlir::registerAndParseCLIOptions(
      argc, argv, "fuse optimizer driver\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  // These need no input.
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::asMainReturnCode(mlir::MlirOptMain(
        llvm::outs(), llvm::MemoryBuffer::getMemBuffer(""), registry, config));

  auto input = mlir::fuse::openSourceAfterTrial(inputPath);
  if (!input) {
    llvm::errs() << llvm::toString(input.takeError()) << "\n";
    return EXIT_FAILURE;
  }
  bool hasSucceeded = false;
  if (llvm::Error error = writeOutput(outputPath, [&](llvm::raw_ostream &out) {
        hasSucceeded = mlir::succeeded(
            mlir::MlirOptMain(out, std::move(*input), registry, config));
        return hasSucceeded;
      })) {
    llvm::errs() << "fuse-opt: error: " << llvm::toString(std::move(error))
                 << "\n";
    return EXIT_FAILURE;
  }
  return hasSucceeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
