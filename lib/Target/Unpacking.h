//===- Unpacking.h - Small integers to 16-bit floats, in pairs --*- C++ -*-===//

#ifndef FUSE_LIB_TARGET_UNPACKING_H
#define FUSE_LIB_TARGET_UNPACKING_H

#include "llvm/IR/PassManager.h"

namespace mlir::fuse {

/// Converts quantised values to f16x2 or bf16x2 straight from the words that
/// they are packed in. Expects optimised IR, in which shifts are constants.
struct UnpackInPairsPass : llvm::PassInfoMixin<UnpackInPairsPass> {
  static llvm::PreservedAnalyses run(llvm::Function &function,
                                     llvm::FunctionAnalysisManager &);
};

} // namespace mlir::fuse

#endif // FUSE_LIB_TARGET_UNPACKING_H
