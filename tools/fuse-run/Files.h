//===- Files.h - Read the inputs and write the outputs ----------*- C++ -*-===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_FILES_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_FILES_H

#include "Array.h"

#include "fuse-mlir/Runtime/Error.h"

#include <string>
#include <utility>

namespace fuse::runtime {

/// A failure that one file is to blame for.
struct FileError : std::runtime_error {
  FileError(std::string path, const std::string &message)
      : std::runtime_error(message), path(std::move(path)) {}

  std::string path;
};

/// Runs `body`, and blames its failure on the file `path`.
auto blaming(const std::string &path, auto body) {
  try {
    return body();
  } catch (const Error &error) {
    throw FileError(path, error.what());
  }
}

Array readInput(const std::string &path);

/// Finds, before a long run, the mistakes that would lose its results.
void checkOutputPaths(std::span<const std::string> paths);

/// Writes one array to each path. No file is replaced until all are written.
void writeOutputs(std::span<const std::string> paths,
                  std::span<const Array> arrays);

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_FILES_H
