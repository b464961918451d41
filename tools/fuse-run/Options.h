//===- Options.h - The command line of fuse-run -----------------*- C++ -*-===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_OPTIONS_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_OPTIONS_H

#include <optional>
#include <string>
#include <vector>

namespace fuse::runtime {

struct Options {
  static const char *const usage;

  /// Throws on a mistake.
  static Options parse(int argc, char **argv);

  std::string library;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::optional<std::string> entry;
  std::optional<std::string> device;
  bool profile = false;
  bool help = false;
  bool version = false;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_OPTIONS_H
