//===- Windows.h - Checks that all ops on windows share ---------*- C++ -*-===//

#ifndef FUSE_LIB_DIALECT_WINDOWS_H
#define FUSE_LIB_DIALECT_WINDOWS_H

#include "fuse-mlir/Dialect/TileOps.h"

namespace mlir::fuse {

LogicalResult verifyAccess(Operation *op, RankedTensorType tile,
                           MemRefType buffer, int64_t alignment);

/// Ranks and element types, and what constants show of the promises.
LogicalResult verifyWindow(Operation *op, RankedTensorType tile,
                           MemRefType buffer, ValueRange offsets,
                           int64_t alignment, bool inBounds);

/// A matrix in a swizzled buffer, as TMA and `wgmma` address it. It may start
/// within a panel at a multiple of `stepBytes`, unless that is 0.
LogicalResult verifyPanelWindow(Operation *op, RankedTensorType tile,
                                Value buffer, ValueRange offsets,
                                int64_t stepBytes = 0);

/// Fails if `op` is in a region that runs for each element.
LogicalResult verifyRunsInAllThreads(Operation *op);

} // namespace mlir::fuse

#endif // FUSE_LIB_DIALECT_WINDOWS_H
