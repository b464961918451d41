//===- KernelLowering.h - One tile kernel to one function -------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_KERNELLOWERING_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_KERNELLOWERING_H

#include "CallingConvention.h"
#include "fuse-mlir/Target/Chip.h"

namespace mlir::fuse {

/// Replaces `kernel`, which is alone in a `gpu.module`, by an `llvm.func` of
/// the same name, and describes that in `interface`.
LogicalResult lowerKernel(TileKernelOp kernel, const Chip &chip,
                          KernelInterface &interface);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_KERNELLOWERING_H
