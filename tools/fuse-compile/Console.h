//===- Console.h - What fuse-compile shows while it works -------*- C++ -*-===//

#ifndef FUSE_TOOLS_FUSE_COMPILE_CONSOLE_H
#define FUSE_TOOLS_FUSE_COMPILE_CONSOLE_H

#include "mlir/IR/Diagnostics.h"

#include <mutex>
#include <thread>

namespace mlir::fuse {

/// One line that says what is going on and since when. It appears only on a
/// terminal, and only once the work takes a while.
class ProgressLine {
public:
  ProgressLine();
  ~ProgressLine();

  void setActivity(StringRef text);
  /// Takes the line off the screen while `print` runs.
  void interrupt(function_ref<void()> print);

private:
  void draw(const std::stop_token &stop);

  std::mutex mutex;
  std::string activity;
  bool isShown = false;
  std::jthread painter;
};

/// Prints diagnostics with their source lines, clear of `progress`.
class DiagnosticPrinter : SourceMgrDiagnosticHandler {
public:
  DiagnosticPrinter(llvm::SourceMgr &sources, MLIRContext &context,
                    ProgressLine &progress, bool showsRemarks);
};

/// Prints an error that has no place in the source.
void printError(const Twine &message);

} // namespace mlir::fuse

#endif // FUSE_TOOLS_FUSE_COMPILE_CONSOLE_H
