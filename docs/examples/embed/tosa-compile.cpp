//===- tosa-compile.cpp - A small compiler with fuse inside ---------------===//
//
//   tosa-compile IN.mlir CHIP           prints host code and a gpu.binary
//   tosa-compile IN.mlir CHIP OUT.so    writes a library for fuse-run or for C
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Pipelines/Compile.h"
#include "fuse-mlir/Pipelines/Pipelines.h"
#include "fuse-mlir/Pipelines/Registration.h"

#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

static void addFrontend(OpPassManager &passes) {
  tosa::addTosaToLinalgPasses(passes, TosaToLinalgOptions(),
                              TosaToLinalgNamedOptions(),
                              /*validationOptions=*/std::nullopt);
  passes.addPass(createTosaToArithPass());
  passes.addPass(createTosaToTensorPass());
}

/// fuse as some passes among others, which could go on from here.
static LogicalResult printLowered(ModuleOp module,
                                  const fuse::PipelineOptions &options) {
  PassManager passes(module.getContext());
  addFrontend(passes);
  fuse::buildFuseToCubinPipeline(passes, options);
  if (failed(passes.run(module)))
    return failure();
  module.print(llvm::outs());
  return success();
}

/// fuse as the whole back end.
static LogicalResult writeLibrary(ModuleOp module,
                                  const fuse::PipelineOptions &options,
                                  StringRef path) {
  PassManager passes(module.getContext());
  addFrontend(passes);
  if (failed(passes.run(module)))
    return failure();
  fuse::CompileOptions compile;
  compile.pipeline = options;
  compile.output = path;
  compile.runtime = RUNTIME;
  return fuse::compileToLibrary(module, compile);
}

int main(int argc, char **argv) {
  if (argc != 3 && argc != 4) {
    llvm::errs() << "usage: tosa-compile IN.mlir CHIP [OUT.so]\n";
    return EXIT_FAILURE;
  }
  DialectRegistry registry;
  fuse::registerDialects(registry);
  MLIRContext context(registry);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler printer(sources, &context);
  auto module = parseSourceFile<ModuleOp>(argv[1], sources, &context);
  if (!module)
    return EXIT_FAILURE;

  fuse::PipelineOptions options;
  options.chip = argv[2];
  LogicalResult result = argc == 4 ? writeLibrary(*module, options, argv[3])
                                   : printLowered(*module, options);
  return succeeded(result) ? EXIT_SUCCESS : EXIT_FAILURE;
}
