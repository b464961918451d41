//===- SignedZeros.h - Selections that are not a minimum --------*- C++ -*-===//

#ifndef FUSE_LIB_TARGET_SIGNEDZEROS_H
#define FUSE_LIB_TARGET_SIGNEDZEROS_H

#include "llvm/IR/PassManager.h"

namespace mlir::fuse {

/// LLVM's instruction selection makes `min` of `a < b ? a : b`, and `max`
/// likewise, though those put -0 below +0 and a comparison does not. This hides
/// the selections whose result could change.
struct KeepSignedZerosPass : llvm::PassInfoMixin<KeepSignedZerosPass> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &);
};

} // namespace mlir::fuse

#endif // FUSE_LIB_TARGET_SIGNEDZEROS_H
