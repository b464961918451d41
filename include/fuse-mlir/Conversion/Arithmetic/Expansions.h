//===- Expansions.h - Ops that upstream gets wrong on any target *- C++ -*-===//

#ifndef FUSE_MLIR_CONVERSION_ARITHMETIC_EXPANSIONS_H
#define FUSE_MLIR_CONVERSION_ARITHMETIC_EXPANSIONS_H

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::fuse::arithmetic {

/// The result of the scalar `op`, which has a rounding mode, from `arith` and
/// `math` ops that round only to nearest.
Value expandRoundingMode(ImplicitLocOpBuilder &b, arith::TruncFOp op);

/// The sum and the carry of `op`, for which upstream's conversion gives invalid
/// IR if it is on `index`.
SmallVector<Value, 2> expandCarry(ImplicitLocOpBuilder &b,
                                  arith::AddUIExtendedOp op);

} // namespace mlir::fuse::arithmetic

#endif // FUSE_MLIR_CONVERSION_ARITHMETIC_EXPANSIONS_H
