//===- Container.h - The sections of a FuseModule ---------------*- C++ -*-===//

#ifndef FUSE_MLIR_LIB_RUNTIME_CONTAINER_H
#define FUSE_MLIR_LIB_RUNTIME_CONTAINER_H

#include <optional>
#include <string_view>
#include <vector>

namespace fuse::runtime {

struct Container {
  /// Reads the FuseModule that `memory` starts with, if it has the magic word.
  /// Throws if it is damaged or of another version.
  static std::optional<Container> read(std::string_view memory);
  /// The same where only the address is known. The sections must then lie in
  /// the segment of the library that holds `image`, if one does.
  static std::optional<Container> readAt(const void *image);

  std::string_view cubin;
  /// Ends in a zero byte.
  std::string_view ptx;
  std::vector<std::string_view> kernelNames;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_LIB_RUNTIME_CONTAINER_H
