//===- ProductPlan.h - Tiles for matmul and attention -----------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_PRODUCTPLAN_H
#define FUSE_LIB_SCHEDULE_PRODUCTPLAN_H

#include "TilePlan.h"
#include "TmaWindow.h"
#include "fuse-mlir/Analysis/Contraction.h"

namespace mlir::fuse {

struct ScheduleOptions {
  const Chip &chip;
  bool allowTf32;
  bool fastMath;
  /// Rows, columns and depth, or empty to leave them to the cost model.
  SmallVector<int64_t> productTile;
};

LogicalResult verifyProductTile(ArrayRef<int64_t> tile, Location loc);

/// Places in a list of factors. Attention has all four; its Lhs is the softmax
/// of Queries times Keys, and its Rhs the values.
enum FactorRole : uint8_t { Lhs, Rhs, Queries, Keys };

/// For each matrix, which way its vectors run and how long they are.
struct ProductChoice {
  Walk epilogue;
  SmallVector<Walk, 0> factors;
};

/// `mayAssume` lets dynamic sizes be taken for multiples of a vector.
ProductChoice chooseWidths(KernelModel &model, const ProductKernel &kernel,
                           bool mayAssume);

/// The least that `cp.async` copies.
constexpr int64_t minCopyBytes = 4;

/// A trace and its tile. In a product, it runs over one matrix.
struct Plane {
  std::shared_ptr<Trace> trace;
  TilePlan tiling;
  /// Whether its outer axis runs over the matrix's columns.
  bool isTransposed = false;
  /// If not 0, the depth is reordered so that threads hold runs this long.
  int64_t depthRun = 0;
  /// Whether it holds bytes with the depth outer, and is reordered so that
  /// `ldmatrix` can transpose them in pairs. The even places of its inner axis
  /// then come before the odd ones.
  bool pairsBytes = false;
  /// Whether it holds tf32 with the depth outer, and the ring has the rows that
  /// are read together in every other place, where their banks differ.
  bool spreadsRows = false;
  /// Of a factor that is computed, the loads that go ahead by `cp.async`.
  SmallVector<TraceNode *, 2> ringedLoads = {};
  /// The accesses that go by TMA.
  SmallVector<TmaWindow, 0> windows = {};

  const TraceAxis &getRows() const { return getAxis(isTransposed); }
  const TraceAxis &getColumns() const { return getAxis(!isTransposed); }
  int64_t getLength(const TraceAxis &axis) const {
    return tiling[axis].vectors * axis.width;
  }
  bool hasTaps() const { return trace->getWalk().hasTaps(); }
  /// Outer by inner.
  SmallVector<int64_t, 4> getTileShape() const {
    return {getLength(getAxis(false)), getLength(getAxis(true))};
  }
  /// Of a tile of its factor.
  int64_t getTileBytes() const;
  /// The load that the factor equals where its mask is on, if the factor is
  /// zero elsewhere.
  TraceNode *getPaddedLoad() const;
  /// The same, if `cp.async` can copy it.
  TraceNode *getCopiedLoad() const;

private:
  const TraceAxis &getAxis(bool isInner) const {
    return isInner ? trace->getInnerAxis() : trace->getOuterAxis();
  }
};

struct ProductTile {
  int64_t rows, columns, depth, warps;
};

struct ProductPlan {
  ProductKernel kernel;
  bool allowsTf32 = false;
  bool isFastMath = false;
  /// Whether TMA feeds `wgmma`. A producer then comes on top of the tile's
  /// warps.
  bool usesWarpgroups = false;
  StringRef whyNoWarpgroups = {};
  ProductTile tile = {};
  /// Of the ring in shared memory.
  int64_t stages = 2;
  /// Into which the depth is split, each for a thread block of its own.
  int64_t chunks = 1;
  Phase phase = Phase::Whole;
  /// The least depth that the plan is for.
  int64_t minDepth = 0;
  /// How many numbers attention keeps for each row, apart from its sums.
  int64_t statistics = 0;
  Plane epilogue = {};
  /// By FactorRole.
  SmallVector<Plane, 4> factors = {};
  /// Operands of the epilogue that TMA brings during the main loop, each to the
  /// staging of the result with this place among the epilogue's windows.
  SmallVector<std::pair<TmaWindow, size_t>, 0> preloads = {};

  /// What a step of the main loop takes of shared memory, at most.
  int64_t getStageBytes() const;
  /// Reports a tile, chosen by the user, that is too large.
  LogicalResult verifyFits(const Chip &chip) const;
  /// Whether each thread block takes several tiles in turn.
  bool isPersistent() const { return usesWarpgroups && !kernel.scores; }
  bool isTf32(const Contraction &product) const {
    return allowsTf32 && product.lhs.type.isF32();
  }
  bool usesTensorCores(const Contraction &product) const {
    return (product.isNarrow() || isTf32(product)) && !hasOneRow();
  }
  bool usesTensorCores() const { return usesTensorCores(kernel.result); }
  bool hasOneRow() const { return kernel.result.getRows().is(1); }
  /// Whether attention's first product leaves the weights in the registers
  /// where its second wants them.
  bool chainsProducts() const;
  /// The elements that one thread block of split attention leaves in scratch.
  int64_t getStateSize() const;
};

/// What a variant is for.
struct ProductLimits {
  unsigned indexBits;
  std::optional<int64_t> maxRows;
  bool maySplit;
};

ProductPlan planProduct(KernelModel &model, const ProductKernel &kernel,
                        const ProductChoice &choice,
                        const ScheduleOptions &options, ProductLimits limits);

/// The launch that adds up the chunks of `split`, and runs the epilogue.
ProductPlan planCombine(const ProductPlan &split);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_PRODUCTPLAN_H
