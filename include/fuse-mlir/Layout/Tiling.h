//===- Tiling.h - The notation of #fuse.tiled -----------------------------===//
//
// A tile of rank r splits each of the last r dimensions into a quotient and the
// tile's size, and orders them as r quotients followed by r sizes. After all
// tiles, each dimension is a digit, named by its position from the end:
//
//     64x24           64 24
//     tile [64, 8]     1  3 | 64  8
//     tile [16, 8]     1  3 |  4  1 | 16  8
//     tile [8, 8]      1  3 |  4  1 |  2  1 |  8  8
//     tile [2]         1  3 |  4  1 |  2  1 |  8  4 |  2
//     position        -9 -8   -7 -6   -5 -4   -3 -2   -1
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_TILING_H
#define FUSE_LAYOUT_TILING_H

#include "fuse-mlir/Layout/Layout.h"

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::fuse {

/// A tiled layout, apart from the shape that it is applied to.
struct Tiling {
  using Dims = llvm::SmallVector<int64_t, 4>;

  llvm::SmallVector<Dims, 4> tiles;
  /// The digits of the warp and the lane, most significant first. A negative
  /// entry is a position; a positive one is the size of a replicated digit.
  Dims warpDims;
  Dims laneDims;
  /// The positions that are the least significant digits of the slot; usually
  /// one, the vector dimension. All others come above them, row-major.
  Dims vectorDims;

  /// Finds the faults that show without a shape.
  llvm::Error verify() const;

  /// Fails, with the arithmetic, if the tiles do not divide `shape`.
  llvm::Expected<Layout> apply(llvm::ArrayRef<int64_t> shape) const;

  /// A tiling that gives `layout`, which is tiled, on the layout's shape. Equal
  /// layouts get equal tilings.
  static Tiling describe(const Layout &layout);

  /// The hardware's layouts: `wgmma`, `wgmma_row`, `mma_acc_2x2`,
  /// `mma_lhs_16bit_4x1` (any grid of warps) and so on.
  static std::optional<Tiling> lookUp(llvm::StringRef name);

  /// The name that `lookUp` knows this tiling by, or nothing.
  std::string getName() const;

  bool operator==(const Tiling &) const = default;
};

llvm::hash_code hash_value(const Tiling &tiling);

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_TILING_H
