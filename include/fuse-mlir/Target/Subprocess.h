//===- Subprocess.h - Running ptxas and the linker --------------*- C++ -*-===//

#ifndef FUSE_TARGET_SUBPROCESS_H
#define FUSE_TARGET_SUBPROCESS_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::fuse {

/// A fresh directory that goes away with this object, contents and all.
class TemporaryDirectory {
public:
  static llvm::Expected<TemporaryDirectory> create();
  TemporaryDirectory(TemporaryDirectory &&other) noexcept
      : path(std::exchange(other.path, {})) {}
  ~TemporaryDirectory();

  std::string getFile(const Twine &name) const;

private:
  explicit TemporaryDirectory(StringRef path) : path(path) {}

  std::string path;
};

/// Writes the file at `path`. A failure, a full disk included, names the file.
llvm::Error writeFile(StringRef path, function_ref<void(raw_ostream &)> write);
llvm::Error writeFile(StringRef path, StringRef contents);

/// Runs the program at `command[0]`, with no shell, and returns what it
/// printed. If it fails, the error holds that text.
llvm::Expected<std::string> runProgram(ArrayRef<StringRef> command,
                                       const TemporaryDirectory &scratch);

} // namespace mlir::fuse

#endif // FUSE_TARGET_SUBPROCESS_H
