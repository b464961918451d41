//===- ProductPlanner.h - What planning any product takes -------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_PRODUCTPLANNER_H
#define FUSE_LIB_SCHEDULE_PRODUCTPLANNER_H

#include "ProductPlan.h"

namespace mlir::fuse {

/// The rows of one `mma.sync`, and two of its columns for one `ldmatrix`.
constexpr int64_t minSide = 16;
/// The depth of one `mma.sync`.
constexpr int64_t minDepthBytes = 32;
/// The least depth that is worth a chunk.
constexpr int64_t minChunkDepth = 512;
/// Beside rings that live throughout a kernel, for mbarriers and casts.
constexpr int64_t spareBytes = 16 << 10;

class ProductPlanner {
public:
  /// `plan` has its planes, but no tiles yet.
  ProductPlanner(ProductPlan &plan, const Chip &chip, ProductLimits limits);

protected:
  /// Switches to `wgmma` if TMA can address the factors.
  void tryWarpgroups();
  /// Gives the planes of the last product their parts of `plan.tile`.
  void setTiles();
  void chooseStages(int64_t stageBytes, int64_t freeBytes, int64_t wanted);
  /// Returns the shared memory that they need.
  int64_t chooseTmaStores(int64_t freeBytes);

  ProductPlan &plan;
  KernelModel &model;
  const Chip &chip;
  ProductLimits limits;
  const Contraction &result;
  /// Of an element of the last product's factors.
  int64_t bytes;
  /// Estimates, where sizes are dynamic.
  double rows, batch;
};

void planMatmul(ProductPlan &plan, const ScheduleOptions &options,
                ProductLimits limits);
void planAttention(ProductPlan &plan, const Chip &chip, ProductLimits limits);

/// `looped` is 0 for the rows, 1 for the columns, and nothing for neither.
void setTile(Plane &plane, int64_t rows, int64_t columns,
             std::optional<int> looped);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_PRODUCTPLANNER_H
