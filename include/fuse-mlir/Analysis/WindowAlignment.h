//===- WindowAlignment.h - How wide a window's accesses can be --*- C++ -*-===//
//
// Reads what a buffer's type and the arithmetic behind the offsets of a
// `fuse.load` or `fuse.store` say about its addresses.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_WINDOWALIGNMENT_H
#define FUSE_ANALYSIS_WINDOWALIGNMENT_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/ValueRange.h"

namespace mlir::fuse {

struct WindowAlignment {
  /// The tile's dimension that is consecutive in memory, if one is known to be.
  std::optional<int64_t> dim;
  /// Every line of the window along `dim` starts at a multiple of this.
  int64_t bytes = 0;
  /// The buffer cuts such a line only at multiples of this many elements.
  int64_t edgeMultiple = 1;
};

/// `promise` is the op's own alignment, or 0.
WindowAlignment getWindowAlignment(MemRefType buffer, ValueRange offsets,
                                   ArrayRef<int64_t> tileShape,
                                   int64_t promise);

/// Whether the arithmetic behind an index shows that it is not negative.
bool isKnownNonNegative(Value index);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_WINDOWALIGNMENT_H
