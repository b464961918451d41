//===- Product.h - The layouts of a matrix product --------------*- C++ -*-===//
//
// The accumulator's layout decides those of the operands. Whoever holds an
// element of the result needs its row of the left operand and its column of the
// right one: each thread for itself if it multiplies and adds, and each warp as
// a whole on tensor cores.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_PRODUCT_H
#define FUSE_LAYOUT_PRODUCT_H

#include "fuse-mlir/Layout/Cost.h"
#include "fuse-mlir/Layout/Layout.h"

namespace mlir::fuse {

/// The rows and columns of one `mma.sync`.
inline constexpr int64_t kMmaRows = 16;
inline constexpr int64_t kMmaColumns = 8;

/// The accumulator in which each warp has 16 rows in turn, which must fit.
/// Slots are in the order of the registers of `wgmma`.
Layout getFragmentRows(llvm::ArrayRef<int64_t> shape, int64_t numWarps);

/// `m` x `k` times `k` x `n`.
struct Product {
  /// The value is the dimension that the operand shares with the accumulator.
  enum Operand : uint8_t { Lhs = 0, Rhs = 1 };

  int64_t m;
  int64_t n;
  int64_t k;
  /// On tensor cores, the operands' elements in one register. Otherwise 0.
  int64_t packed;

  bool usesTensorCores() const { return packed != 0; }

  /// How much of `k` one `mma.sync` takes.
  int64_t getMmaDepth() const { return 8 * packed; }

  /// Layouts for the accumulator, those with the smallest operands first.
  llvm::SmallVector<Layout, 0> propose(int64_t numWarps) const;

  /// The layout that an operand needs, or nothing if `acc` does not suit.
  std::optional<Layout> getOperandLayout(Operand operand,
                                         const Layout &acc) const;

  /// A layout for the accumulator that leaves the operand's rows or columns in
  /// the warps in which `layout` has them, if there is one.
  std::optional<Layout> getAccumulatorLayout(Operand operand,
                                             const Layout &layout) const;

  /// Of each thread.
  int64_t countInstructions(const Layout &acc) const;
  Cost getCost(const Layout &acc) const;
};

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_PRODUCT_H
