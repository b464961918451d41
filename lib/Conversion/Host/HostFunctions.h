//===- HostFunctions.h - Which functions are ours ---------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_HOST_HOSTFUNCTIONS_H
#define FUSE_LIB_CONVERSION_HOST_HOSTFUNCTIONS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::fuse {

/// Marks a bufferized entry point, and holds the type that it had before.
inline constexpr llvm::StringLiteral signatureAttrName = "fuse.signature";

/// On an argument: the index of the result that may take its memory.
inline constexpr llvm::StringLiteral donateAttrName = "fuse.donate";

/// Returns the functions to compile, with their calls inlined, after checking
/// that they can be compiled. Erases the private functions that this leaves
/// unused. See the pass `fuse-bufferize` for `standalone`.
FailureOr<SmallVector<func::FuncOp>> selectEntryPoints(ModuleOp module,
                                                       bool standalone);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_HOSTFUNCTIONS_H
