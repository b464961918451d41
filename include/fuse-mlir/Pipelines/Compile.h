//===- Compile.h - From a module to a shared library ------------*- C++ -*-===//

#ifndef FUSE_PIPELINES_COMPILE_H
#define FUSE_PIPELINES_COMPILE_H

#include "fuse-mlir/Pipelines/Pipelines.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::fuse {

struct CompileOptions {
  /// Its `standalone` and `onKernelCompiled` are set by the driver.
  PipelineOptions pipeline;
  /// The path of the library. The header lies beside it, ending in ".h".
  std::string output;
  /// The path of libfuse_runtime.so. The library looks for it beside itself,
  /// and then there.
  std::string runtime;
  /// Receives a description of each kernel, if not null.
  raw_ostream *report = nullptr;
  /// Hears what the compiler is about to do, from one thread at a time.
  std::function<void(StringRef)> onProgress;
  /// Hears of each unfinished file that may grow large, so that a program can
  /// remove it when a signal ends it.
  std::function<void(StringRef)> onTemporaryFile;
};

/// Gives a context all dialects. It then parses ops of unknown ones, so that
/// they are refused by name, and prints no op, weights and all, into an error.
void configureContext(MLIRContext &context);

/// Compiles every public function of `module`, which is used up. A failure goes
/// to the context's diagnostic handler, and leaves no file changed but those
/// that `saveTemps` asks for.
LogicalResult compileToLibrary(ModuleOp module, const CompileOptions &options);

/// The programs and libraries on which the output of compileToLibrary depends,
/// as far as they can be found.
SmallVector<std::string> getCompilerFiles(const CompileOptions &options);

/// The file of this process that holds the code at `address`.
std::string getLibraryPath(const void *address);

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_COMPILE_H
