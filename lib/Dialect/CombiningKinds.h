//===- CombiningKinds.h - Which kinds of reduction suit a type --*- C++ -*-===//

#ifndef FUSE_LIB_DIALECT_COMBININGKINDS_H
#define FUSE_LIB_DIALECT_COMBININGKINDS_H

#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::fuse {

inline bool fitsElementType(vector::CombiningKind kind, Type element) {
  using enum vector::CombiningKind;
  if (kind == ADD || kind == MUL)
    return true;
  return isa<FloatType>(element) ==
         llvm::is_contained({MINNUMF, MAXNUMF, MINIMUMF, MAXIMUMF}, kind);
}

} // namespace mlir::fuse

#endif // FUSE_LIB_DIALECT_COMBININGKINDS_H
