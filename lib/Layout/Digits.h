//===- Digits.h - Writing digits by their dimensions ------------*- C++ -*-===//

#ifndef FUSE_LIB_LAYOUT_DIGITS_H
#define FUSE_LIB_LAYOUT_DIGITS_H

#include "fuse-mlir/Layout/Layout.h"

namespace mlir::fuse {

/// A digit of dimension `dim`. Its stride is left to `updateStrides`.
inline Digit along(Owner owner, int64_t size, int64_t dim, int64_t dimStride) {
  return {owner, size, /*stride=*/0, /*weight=*/0, int(dim), dimStride};
}

inline Digit replicated(Owner owner, int64_t size) { return {owner, size, 0}; }

/// Gives `digits` their row-major strides in `shape`, and returns them.
inline llvm::ArrayRef<Digit>
updateStrides(llvm::ArrayRef<int64_t> shape,
              llvm::MutableArrayRef<Digit> digits) {
  llvm::SmallVector<int64_t> strides = getRowMajorStrides(shape);
  for (Digit &digit : digits)
    digit.stride = digit.dim < 0 ? 0 : digit.dimStride * strides[digit.dim];
  return digits;
}

} // namespace mlir::fuse

#endif // FUSE_LIB_LAYOUT_DIGITS_H
