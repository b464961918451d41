//===- BufferReuse.h - One memref as two operands of a launch ---*- C++ -*-===//
//
// Thread blocks run in no order, so an input may share an output's memory only
// if each element is read by just the block that overwrites it. That holds if
// all that is computed from the input stays within its *row*: the points that
// differ only in the dimensions that are reduced. With no reduction, a row is
// one point.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_BUFFERREUSE_H
#define FUSE_DIALECT_BUFFERREUSE_H

#include "fuse-mlir/Dialect/BlockOps.h"

namespace mlir::fuse {

/// The positions of an input and of an output that are one buffer.
using Update = std::pair<unsigned, unsigned>;

/// Blocks of one rank that write a buffer in place, or compute from its old
/// contents. They have the same rows.
struct RowGroup {
  /// The first writes in place.
  SetVector<BlockOp> blocks;
  /// The dimensions within a row.
  ArrayRef<int64_t> dims;
};

/// The inputs of `launch` that are also outputs.
SmallVector<Update> findUpdates(LaunchOp launch);

/// The updates must be those of a launch that verifies.
std::vector<RowGroup> findRowGroups(KernelOp kernel, ArrayRef<Update> updates);

/// Refuses an output of `launch` that overlaps another of its buffers, unless
/// `kernel` updates it in place without a race.
LogicalResult verifyBufferReuse(KernelOp kernel, LaunchOp launch);

} // namespace mlir::fuse

#endif // FUSE_DIALECT_BUFFERREUSE_H
