//===- Sizes.h - The shapes of a function's tensors, as symbols -*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_SIZES_H
#define FUSE_LIB_FUSION_SIZES_H

#include "fuse-mlir/Analysis/IndexExpr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::fuse {

/// Gives each tensor a shape in terms of values that the host has before any
/// kernel runs. Those shapes hold everywhere. What holds only after some
/// assertion, or in one branch, is kept apart as equations.
class Sizes {
public:
  IndexAlgebra &getAlgebra() { return algebra; }

  /// Follows host arithmetic and assertions. Ops must come in program order.
  void visitHostOp(Operation *op, IndexEquations &known);
  /// Finds the shapes of the results. Where `op` takes two sizes to be equal
  /// and that is not known yet, this puts an assertion before it.
  void visitTensorOp(Operation *op, IndexEquations &known);

  IndexList getShape(Value value);
  /// An integer in terms of sizes, or null if it is not a function of sizes.
  IndexExpr getIndex(Value value) const { return indices.lookup(value); }
  IndexList getLoopExtents(linalg::LinalgOp op);

  /// Computes `expr` on the host.
  Value materialize(ImplicitLocOpBuilder &builder, IndexExpr expr);

private:
  /// A dimension of a tensor, or the integer itself.
  struct Origin {
    Value value;
    int64_t dim;
  };
  IndexExpr addSymbol(Origin origin);
  IndexExpr getSize(OpFoldResult size);
  IndexList getSizes(ArrayRef<OpFoldResult> sizes);
  /// The operand that `select` gives whatever the sizes are, or null.
  Value findChosen(arith::SelectOp select) const;
  IndexList inferShape(OpResult result, IndexEquations &known);
  void assertBefore(Operation *op, IndexExpr lhs,
                    arith::CmpIPredicate predicate, IndexExpr rhs,
                    const Twine &message);
  void require(Operation *op, IndexExpr lhs, IndexExpr rhs,
               IndexEquations &known);

  /// Asserts that `slice` would fit into `whole` at some offset.
  void requireRoom(OffsetSizeAndStrideOpInterface slice, Value whole,
                   const IndexEquations &known);
  /// Asserts that `scatter` has some place for its slices, if it has any.
  void requireRoom(tensor::ScatterOp scatter);

  IndexAlgebra algebra;
  DenseMap<Value, IndexList> shapes;
  DenseMap<Value, IndexExpr> indices;
  /// Integers that are known not to be negative only where they are sizes.
  DenseMap<Value, IndexExpr> opaqueSizes;
  DenseMap<const IndexAtom *, Origin> origins;
};

/// The integers that decide the shapes of the results of `op`.
SmallVector<Value> getShapeOperands(Operation *op);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_SIZES_H
