//===- HostOps.h - What host code may hold ----------------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_HOST_HOSTOPS_H
#define FUSE_LIB_CONVERSION_HOST_HOSTOPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fuse {

/// Whether host code generation understands `op`. Any other op belongs to the
/// embedding compiler: it stays where it is, and its results are unknown.
bool isHostOp(Operation *op);

/// Visits the ops of `function` in order, each before those inside it, but not
/// the insides of foreign ops. `visit` may erase an op that has no regions.
void walkHostCode(func::FuncOp function, function_ref<void(Operation *)> visit);

/// Whether `op` is tensor work that should have gone into a kernel.
bool isLeftOver(Operation *op);

/// Reports the first type or op of `function` that cannot be compiled. Foreign
/// ops may stay unless it is `standalone`.
LogicalResult verifyEntryPoint(func::FuncOp function, bool standalone);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_HOSTOPS_H
