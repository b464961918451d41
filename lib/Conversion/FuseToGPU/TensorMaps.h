//===- TensorMaps.h - The parameters that TMA needs -------------*- C++ -*-===//
//
// A kernel takes one tensor map for each buffer and box that it copies by TMA,
// after its other parameters. Each launch has the runtime encode them.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_TENSORMAPS_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_TENSORMAPS_H

#include "Buffer.h"
#include "fuse-mlir/Dialect/TileOps.h"

namespace mlir::fuse {

/// A box is one panel wide.
struct TensorMap {
  /// Of the buffer, or of a view of it.
  MemRefType type;
  /// The kernel's arguments that give its fields: a buffer, and for a view one
  /// scalar for each field that is dynamic.
  SmallVector<unsigned, 1> arguments;
  int64_t rows;
  int64_t swizzleBytes;

  /// That of a `fuse.tma_load` or `fuse.tma_store`; nothing for other ops.
  static std::optional<TensorMap> get(Operation *op);

  /// Of the function's parameter, which is a pointer.
  static DictionaryAttr getAttributes(Builder builder);

  /// Builds host code for the parameter's value.
  Value encode(ThreadBuilder &host, const Buffer &buffer) const;

  bool operator==(const TensorMap &) const = default;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_TENSORMAPS_H
