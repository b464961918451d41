//===- Compile.cpp - What fuse-compile does, as functions -----------------===//

#include "fuse-mlir-c/Compile.h"

#include "Options.h"
#include "fuse-mlir/Pipelines/Compile.h"
#include "fuse-mlir/Pipelines/Source.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::fuse;

void mlirFuseConfigureContext(MlirContext context) {
  configureContext(*unwrap(context));
}

static MlirModule
parse(MLIRContext &context,
      llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> buffer) {
  if (!buffer) {
    llvm::handleAllErrors(buffer.takeError(), [&](const SourceError &error) {
      emitError(
          FileLineColLoc::get(&context, error.file, error.line, error.column),
          error.reason);
    });
    return {nullptr};
  }
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), SMLoc());
  return wrap(parseSource(sources, context).release());
}

MlirModule mlirFuseParseFile(MlirContext context, MlirStringRef path) {
  return parse(*unwrap(context), openSource(unwrap(path)));
}

MlirModule mlirFuseParse(MlirContext context, MlirStringRef contents,
                         MlirStringRef fileName) {
  return parse(*unwrap(context),
               copySource(unwrap(contents), unwrap(fileName)));
}

static CompileOptions getOptions(MlirFuseOptions pipeline) {
  CompileOptions options;
  options.pipeline = *unwrap(pipeline);
  SmallString<128> runtime(
      getLibraryPath(reinterpret_cast<void *>(&getOptions)));
  llvm::sys::path::remove_filename(runtime);
  llvm::sys::path::append(runtime, "libfuse_runtime.so");
  options.runtime = runtime.str();
  return options;
}

MlirLogicalResult mlirFuseCompileToLibrary(MlirModule module,
                                           MlirFuseOptions options,
                                           MlirStringRef output,
                                           MlirStringCallback report,
                                           void *userData) {
  mlir::detail::CallbackOstream out(report, userData);
  CompileOptions all = getOptions(options);
  all.output = unwrap(output);
  all.report = report ? &out : nullptr;
  return wrap(compileToLibrary(unwrap(module), all));
}

void mlirFuseForEachCompilerFile(MlirFuseOptions options,
                                 MlirStringCallback callback, void *userData) {
  for (StringRef path : getCompilerFiles(getOptions(options)))
    callback(wrap(path), userData);
}
