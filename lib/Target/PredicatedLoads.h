//===- PredicatedLoads.h - What LLVM cannot see in inline PTX ---*- C++ -*-===//

#ifndef FUSE_LIB_TARGET_PREDICATEDLOADS_H
#define FUSE_LIB_TARGET_PREDICATEDLOADS_H

#include "llvm/IR/PassManager.h"

namespace mlir::fuse {

/// A predicated load is inline PTX. Where LLVM has found its predicate to be
/// true, this makes it a plain load, which needs no registers filled first and
/// can take constants into its address. Where its registers are filled with
/// zeros, this drops a selection that pads it with zeros again.
struct SimplifyPredicatedLoadsPass
    : llvm::PassInfoMixin<SimplifyPredicatedLoadsPass> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &);
};

} // namespace mlir::fuse

#endif // FUSE_LIB_TARGET_PREDICATEDLOADS_H
