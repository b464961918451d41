//===- CallingConvention.h - A kernel's parameters --------------*- C++ -*-===//
//
// A buffer is passed as its fields, an index as an i64 and an i1 as a byte.
// What the function does not use is not passed.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_CALLINGCONVENTION_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_CALLINGCONVENTION_H

#include "TensorMaps.h"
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

/// Erases the parameters that `function` does not use, and says which.
llvm::BitVector removeUnusedParameters(LLVM::LLVMFuncOp function);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_CALLINGCONVENTION_H
