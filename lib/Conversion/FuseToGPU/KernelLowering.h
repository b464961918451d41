//===- KernelLowering.h - One tile kernel to one function -------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_KERNELLOWERING_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_KERNELLOWERING_H

#include "TensorMaps.h"
#include "fuse-mlir/Target/Chip.h"
#include "llvm/ADT/BitVector.h"

namespace mlir::fuse {

/// What a launch has to know of a lowered kernel.
struct KernelInterface {
  FunctionType type;
  int64_t numThreads = 0;
  int64_t sharedBytes = 0;
  /// Of the fields of all arguments, those that the function does without.
  llvm::BitVector unusedFields;
  SmallVector<TensorMap, 0> tensorMaps;

  /// Builds host code for the function's parameters.
  SmallVector<Value> getParameters(OpBuilder &builder, Location loc,
                                   ValueRange arguments) const;
};

/// Fails with an error at the first op that `lowerKernel` cannot take.
LogicalResult checkLowerable(TileKernelOp kernel, const Chip &chip);

/// Replaces `kernel`, which is alone in a `gpu.module`, by an `llvm.func` of
/// the same name, and describes that in `interface`.
LogicalResult lowerKernel(TileKernelOp kernel, const Chip &chip,
                          KernelInterface &interface);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_KERNELLOWERING_H
