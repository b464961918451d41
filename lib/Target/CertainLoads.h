//===- CertainLoads.h - Predicated loads that always happen -----*- C++ -*-===//

#ifndef FUSE_LIB_TARGET_CERTAINLOADS_H
#define FUSE_LIB_TARGET_CERTAINLOADS_H

#include "llvm/IR/PassManager.h"

namespace mlir::fuse {

/// A predicated load is inline PTX. Where LLVM has found its predicate to be
/// true, this makes it a plain load, which needs no registers filled first and
/// can take constants into its address.
struct UnmaskCertainLoadsPass : llvm::PassInfoMixin<UnmaskCertainLoadsPass> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &);
};

} // namespace mlir::fuse

#endif // FUSE_LIB_TARGET_CERTAINLOADS_H
