//===- IndexIR.h - IndexExprs from IR, and IR from IndexExprs ---*- C++ -*-===//

#ifndef FUSE_ANALYSIS_INDEXIR_H
#define FUSE_ANALYSIS_INDEXIR_H

#include "fuse-mlir/Analysis/IndexExpr.h"
#include "mlir/IR/AffineMap.h"
#include "mlir/IR/Builders.h"

namespace mlir::fuse {

/// The results of `map` at `operands`: its dimensions, then its symbols.
IndexList applyMap(IndexAlgebra &algebra, AffineMap map,
                   ArrayRef<IndexExpr> operands);

/// What `op` computes, if it is `index` arithmetic that the algebra can follow,
/// and null otherwise. `operandOf` gives its operands and may return null.
IndexExpr interpretIndexOp(IndexAlgebra &algebra, Operation *op,
                           function_ref<IndexExpr(Value)> operandOf);

/// Whether `op` is an integer division whose divisor may be 0 or -1.
bool mayFailToDivide(Operation *op);

AffineExpr toAffineExpr(IndexExpr expr, MLIRContext *context,
                        function_ref<AffineExpr(const IndexAtom *)> symbolOf);

/// Computes `expr` with `arith` on `index`. A divisor of zero counts as one.
Value materializeIndex(ImplicitLocOpBuilder &builder, IndexExpr expr,
                       function_ref<Value(const IndexAtom *)> valueOf);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_INDEXIR_H
