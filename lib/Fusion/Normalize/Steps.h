//===- Steps.h - The steps of normalisation, in their order -----*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_NORMALIZE_STEPS_H
#define FUSE_LIB_FUSION_NORMALIZE_STEPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::fuse {

/// Inlines the calls that stand between tensor ops or inside them. Returns the
/// functions that then work on tensors.
FailureOr<SmallVector<func::FuncOp>> inlineCalls(ModuleOp module);

/// Rewrites the ops for which upstream has no lowering to linalg, `arith` or
/// `scf`.
void populateSpellingPatterns(RewritePatternSet &patterns);

/// Holds integers that memory cannot, such as i4 and ui8, in those that it can.
/// If some op or the signature forbids that, nothing is changed.
void widenIntegers(func::FuncOp function);

/// Takes sizes, bounds and conditions out of the small tensors in which
/// frontends compute them, so that the host has those that need no data.
void unboxControls(func::FuncOp function);

/// Stops loops from computing values that only feed themselves.
void populateIdleValuePatterns(RewritePatternSet &patterns);

/// If each element of what `loop` carries evolves on its own, replaces it with
/// linalg ops that have the loop in their bodies.
LogicalResult sinkLoop(Operation *loop);

/// Removes each branch, loop bound and assertion for which the host would have
/// to read device memory.
LogicalResult predicateControlFlow(func::FuncOp function);

/// Puts the device's scalars in tensors where host code hands them on.
void boxDeviceScalars(func::FuncOp function);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_NORMALIZE_STEPS_H
