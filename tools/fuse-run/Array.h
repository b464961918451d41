//===- Array.h - A dense array in host memory -------------------*- C++ -*-===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_ARRAY_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_ARRAY_H

#include "fuse-mlir/Runtime/Abi.h"

#include <cstddef>
#include <span>
#include <vector>

namespace fuse::runtime {

struct Array {
  /// Throws if the size in bytes overflows.
  int64_t getBytes() const;
  std::vector<int64_t> getStrides() const;

  DLDataType dtype = {};
  std::vector<int64_t> sizes;
  bool isColumnMajor = false;
  std::vector<std::byte> data;
};

/// Copies every element of an array with these sizes between two layouts, whose
/// strides count elements.
void copyElements(std::span<const int64_t> sizes, int64_t elementBytes,
                  std::byte *to, std::span<const int64_t> toStrides,
                  const std::byte *from, std::span<const int64_t> fromStrides);

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_ARRAY_H
