//===- WindowAlignment.h - How wide a window's accesses can be --*- C++ -*-===//
//
// Reads what a buffer's type and the arithmetic behind the offsets of a
// `fuse.load` or `fuse.store` say about its addresses.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_WINDOWALIGNMENT_H
#define FUSE_ANALYSIS_WINDOWALIGNMENT_H

#include "fuse-mlir/Layout/MatrixLoad.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/ValueRange.h"

namespace mlir::fuse {

/// Where a window may stick out of its buffer, along one dimension.
enum class Clip : uint8_t { None, End, Both };

struct WindowAlignment {
  /// For each dimension of the buffer.
  SmallVector<Clip, 4> clips;
  /// The tile's dimension that is consecutive in memory, if one is known to be.
  std::optional<int64_t> dim = std::nullopt;
  /// Every line of the window along `dim` starts at a multiple of this.
  int64_t bytes = 0;
  /// The buffer cuts such a line only at multiples of this many elements.
  int64_t edgeMultiple = 1;
  /// The same for the cut at the buffer's start alone.
  int64_t startMultiple = 1;
};

/// `promise` is the op's own alignment, or 0, and `inBounds` its other promise.
WindowAlignment getWindowAlignment(MemRefType buffer, ValueRange offsets,
                                   ArrayRef<int64_t> tileShape, int64_t promise,
                                   bool inBounds);

/// How `ldmatrix` reads a window in `layout`, if it can.
std::optional<MatrixLoad> planMatrixLoad(MemRefType buffer,
                                         const WindowAlignment &window,
                                         const Layout &layout);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_WINDOWALIGNMENT_H
