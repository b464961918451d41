//===- OpCosts.h - What ops cost in a given layout --------------*- C++ -*-===//

#ifndef FUSE_LIB_ANALYSIS_LAYOUTS_OPCOSTS_H
#define FUSE_LIB_ANALYSIS_LAYOUTS_OPCOSTS_H

#include "fuse-mlir/Analysis/WindowAlignment.h"
#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Layout/Cost.h"

namespace mlir::fuse {

/// Where the elements of a tile lie in memory, as far as an op tells.
class AccessPattern {
public:
  /// For `fuse.load` and `fuse.store`.
  static AccessPattern forWindow(RankedTensorType tile, Value memory,
                                 const WindowAlignment &alignment);
  /// For `fuse.gather` and `fuse.scatter`.
  static AccessPattern forRuns(RankedTensorType tile, MemRefType buffer,
                               std::optional<int64_t> runDim, int64_t alignment,
                               ArrayRef<int64_t> order);
  /// For `fuse.async_gather`, where each element stands for a run.
  static AccessPattern forWholeRuns(RankedTensorType offsets, int64_t runBytes);

  /// Layouts with the widest accesses and with lanes side by side. In one the
  /// warps carry on from the lanes, and in one they start from the far end, so
  /// that each has rows of its own.
  SmallVector<Layout, 0> propose(int64_t numWarps) const;

  /// Counts one warp's instructions, and its cache lines and sectors or its
  /// passes over the banks.
  Cost getCost(const Layout &layout) const;
  Cost getCost(const MatrixLoad &matrices) const;

  /// For a load of runs that are not aligned. Of the pieces of one thread's
  /// vector, all but the first then find their bytes in L1.
  AccessPattern &cacheRuns() {
    cachesRuns = true;
    return *this;
  }

private:
  explicit AccessPattern(RankedTensorType tile);

  void setAlignment(int64_t bytes);

  /// In bytes, of each lane's first element.
  std::array<int64_t, kLanesPerWarp> getAddresses(const Layout &layout) const;

  /// Completes `order` and `strides` with dimensions that are far apart.
  void addDistantDims();

  /// How many pointers a thread needs beyond the first: one for each row.
  int64_t countExtraPointers(const Layout &layout) const;

  ArrayRef<int64_t> shape;
  int64_t elementBytes;
  /// All dimensions, the fastest first.
  SmallVector<int64_t> order;
  SmallVector<int64_t> strides;
  /// The dimension along the rows of a gather or a scatter without runs, if
  /// their distance may be dynamic.
  std::optional<int64_t> rowDim;
  /// The elements along the fastest dimension that one access can move.
  int64_t width = 1;
  bool isShared = false;
  bool cachesRuns = false;
  int64_t swizzleBytes = 0;
};

/// One element's share of an elementwise op, or of a region of scalar ops.
Cost getScalarCost(Operation *op);

Cost getReductionCost(MultiReduceOp op, const Layout &layout);

/// Gives each thread as many neighbours along `dim` as it can, so that a
/// reduction in order has threads meet as seldom as possible.
Layout proposeLongRuns(ArrayRef<int64_t> shape, int64_t dim, int64_t numWarps);

} // namespace mlir::fuse

#endif // FUSE_LIB_ANALYSIS_LAYOUTS_OPCOSTS_H
