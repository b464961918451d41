//===- fuse-opt.cpp - mlir-opt with the fuse dialect and passes -----------===//

#include "fuse-mlir/Pipelines/Registration.h"
#include "fuse-mlir/Pipelines/Source.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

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

  auto input = mlir::fuse::openSource(inputPath);
  std::string error = input ? "" : llvm::toString(input.takeError());
  auto output = input ? mlir::openOutputFile(outputPath, &error) : nullptr;
  if (!output) {
    llvm::errs() << error << "\n";
    return EXIT_FAILURE;
  }
  if (mlir::failed(
          mlir::MlirOptMain(output->os(), std::move(*input), registry, config)))
    return EXIT_FAILURE;
  output->keep();
  return EXIT_SUCCESS;
}
