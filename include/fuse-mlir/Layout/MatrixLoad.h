//===- MatrixLoad.h - Reading a row-major tile by ldmatrix ------*- C++ -*-===//
//
// In `ldmatrix` each lane names a row of 16 bytes, and gets words of rows that
// other lanes named. The rows named are a layout too, so their addresses and
// their cost are those of a plain load in that layout.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_MATRIXLOAD_H
#define FUSE_LAYOUT_MATRIXLOAD_H

#include "fuse-mlir/Layout/Layout.h"

namespace mlir::fuse {

inline constexpr int64_t kMatrixRowBytes = 16;

struct MatrixLoad {
  /// Each run of 16 bytes along the last dimension is one instruction.
  Layout rows;
  bool isTransposed;
  /// The elements that an instruction gives thread 0, in the order of its
  /// registers, counted from the first of the run that thread 0 names.
  llvm::SmallVector<int64_t, 16> elements;

  /// Nothing if `ldmatrix` cannot give `layout`.
  static std::optional<MatrixLoad> plan(const Layout &layout,
                                        int64_t elementBytes);
};

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_MATRIXLOAD_H
