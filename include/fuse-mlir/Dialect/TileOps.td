//===- TileOps.td - What one thread block does to tiles ----*- tablegen -*-===//
//
// Tile ops accept any mix of layouts unless a documented error says otherwise:
// where an operand and a result do not agree, inference supplies the cast.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_TILEOPS_TD
#define FUSE_DIALECT_TILEOPS_TD

include "fuse-mlir/Dialect/LayoutConflictOp.td"
include "fuse-mlir/Dialect/TileShapeOps.td"
include "fuse-mlir/Dialect/TileMemoryOps.td"
include "fuse-mlir/Dialect/TileRegionOps.td"
include "fuse-mlir/Dialect/TileDotOp.td"
include "fuse-mlir/Dialect/SharedMemoryOps.td"
include "fuse-mlir/Dialect/AsyncCopyOps.td"
include "fuse-mlir/Dialect/BulkCopyOps.td"
include "fuse-mlir/Dialect/WarpgroupOps.td"
include "fuse-mlir/Dialect/WarpScopeOps.td"

#endif // FUSE_DIALECT_TILEOPS_TD
