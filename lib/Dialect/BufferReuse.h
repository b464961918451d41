//===- BufferReuse.h - One memref as two operands of a launch ---*- C++ -*-===//

#ifndef FUSE_LIB_DIALECT_BUFFERREUSE_H
#define FUSE_LIB_DIALECT_BUFFERREUSE_H

#include "fuse-mlir/Dialect/KernelOps.h"

namespace mlir::fuse {

/// Refuses an output of `launch` that is also another of its buffers, unless
/// `kernel` updates it in place without a race.
LogicalResult verifyBufferReuse(KernelOp kernel, LaunchOp launch);

} // namespace mlir::fuse

#endif // FUSE_LIB_DIALECT_BUFFERREUSE_H
