//===- Contraction.h - Kernels that are matrix products ---------*- C++ -*-===//
//
// A product is recognised by what it computes: a sum of `a * b`, where some of
// the result's dimensions move only `a` (rows) and some only `b` (columns). How
// the factors come about does not matter, so transposes, convolution windows,
// padding and dequantisation need no cases of their own.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_CONTRACTION_H
#define FUSE_ANALYSIS_CONTRACTION_H

#include "fuse-mlir/Analysis/TraceCost.h"

namespace mlir::fuse {

struct Contraction {
  /// Rows by depth, and depth by columns.
  Factor lhs, rhs;
  Type accumulator;

  IndexExpr getRows() const { return getExtent(lhs.outer); }
  IndexExpr getDepth() const { return getExtent(lhs.inner); }
  IndexExpr getColumns() const { return getExtent(rhs.inner); }
  /// Whether the factors have a type that tensor cores take as it is.
  bool isNarrow() const { return lhs.type != accumulator; }

  /// Of a factor's coordinate, which is 0 in attention with a single query.
  static IndexExpr getExtent(IndexExpr coordinate) {
    return coordinate.is(0) ? coordinate + 1 : coordinate.getAtom()->bound;
  }
};

/// A head is one tile, so that scores are whole before the softmax sees them.
constexpr int64_t maxHeadSize = 256;
/// The same in bytes, which limits only 64-bit types further.
constexpr int64_t maxHeadBytes = 4 * maxHeadSize;

/// A kernel whose outputs follow elementwise from one product.
struct ProductKernel {
  /// Over the result, with rows outer and columns inner.
  Walk epilogue;
  Contraction result;
  /// In attention, the left factor is a softmax over this other product.
  std::optional<Contraction> scores;

  /// The walk over one of the factors.
  Walk getWalk(const Factor &factor, bool isTransposed = false) const;
};

/// Nothing if the roots of `walk` are not that, or if the product is too small
/// to gain from tiles.
std::optional<ProductKernel> findProduct(KernelModel &model, const Walk &walk);

TraceCost estimateCost(KernelModel &model, const ProductKernel &kernel);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_CONTRACTION_H
