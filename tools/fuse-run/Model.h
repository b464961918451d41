//===- Model.h - Run a compiled library on host arrays ----------*- C++ -*-===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_MODEL_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_MODEL_H

#include "Array.h"

#include <optional>
#include <string>

namespace fuse::runtime {

/// One entry point of a library from fuse-compile.
class Model {
public:
  /// The name may be left out if there is only one entry point.
  Model(const std::string &path, const std::optional<std::string> &entryName);

  const FuseEntry &getEntry() const { return library->entries[entryIndex]; }

  /// The number of arguments that the entry point may write.
  int64_t getNumBuffers() const;

  /// Throws unless `array` can be argument `index`. Gives raw bits the declared
  /// type where numpy has none.
  void accept(int64_t index, Array &array) const;

  /// Returns the results, then what the written arguments hold.
  std::vector<Array> run(std::vector<Array> arguments) const;

private:
  /// The results without data, and the size of the workspace.
  std::pair<std::vector<Array>, int64_t>
  getShapes(std::span<const DLTensor> arguments) const;

  const FuseLibrary *library;
  int64_t entryIndex;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_MODEL_H
