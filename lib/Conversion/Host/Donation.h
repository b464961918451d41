//===- Donation.h - Computing a result in an argument's memory --*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_HOST_DONATION_H
#define FUSE_LIB_CONVERSION_HOST_DONATION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fuse {

/// Returns for each result of `signature` the argument of `function` that is
/// donated to it, or -1. A `fuse.donate` that makes no sense is an error.
FailureOr<SmallVector<int64_t>> getDonors(func::FuncOp function,
                                          FunctionType signature);

/// Lets donated arguments take the place of the allocations that are returned,
/// where they are free by then. Afterwards it is safe to copy the results out
/// in any order, once those without a donor have been.
void reuseDonatedArguments(func::FuncOp function, ArrayRef<int64_t> donors,
                           SymbolTable &symbols);

/// Gives a launch that reads and writes one memref a copy of its kernel that
/// knows so. The original would load it through the read-only cache.
LogicalResult specialiseInPlaceLaunches(ModuleOp module, SymbolTable &symbols);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_DONATION_H
