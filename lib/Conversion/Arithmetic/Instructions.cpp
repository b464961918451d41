//===- Instructions.cpp - Ops that are one instruction --------------------===//
//
// Upstream sends these to libdevice, which widens and unpacks 16-bit pairs, and
// would be read and linked for a mere absolute value.
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"
#include "fuse-mlir/Conversion/Arithmetic/Expansions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::fuse::arithmetic {

using arith::CmpFPredicate;

static constexpr double infinity = std::numeric_limits<double>::infinity();

template <typename Op, typename Intrinsic>
static void addIntrinsic(RewritePatternSet &patterns, const Policy &policy) {
  addRewrite<Op>(patterns, policy,
                 [](ImplicitLocOpBuilder &b, Op op, const Policy &) -> Value {
                   return Intrinsic::create(b, op->getResultTypes(),
                                            op->getOperands(),
                                            ArrayRef<NamedAttribute>());
                 });
}

template <typename Op, CmpFPredicate Predicate>
static Value compareWithInfinity(ImplicitLocOpBuilder &b, Op op,
                                 const Policy &) {
  return abs({b, op.getOperand()}).compare(Predicate, infinity);
}

static Value lowerIsNormal(ImplicitLocOpBuilder &b, math::IsNormalOp op,
                           const Policy &) {
  Real magnitude = abs({b, op.getOperand()});
  double smallest =
      APFloat::getSmallestNormalized(magnitude.getType().getFloatSemantics())
          .convertToDouble();
  Value isFinite = magnitude < infinity;
  return arith::AndIOp::create(b, isFinite,
                               magnitude.compare(CmpFPredicate::OGE, smallest));
}

static Value lowerAbsI(ImplicitLocOpBuilder &b, math::AbsIOp op,
                       const Policy &) {
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(op.getType()));
  Value negated = arith::SubIOp::create(b, zero, op.getOperand());
  return arith::MaxSIOp::create(b, op.getOperand(), negated);
}

static LogicalResult lowerCarry(arith::AddUIExtendedOp op,
                                PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getSum()).isIndex())
    return rewriter.notifyMatchFailure(op, "has an instruction");
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op, expandCarry(b, op));
  return success();
}

void populateInstructionPatterns(RewritePatternSet &patterns,
                                 const Policy &policy) {
  addIntrinsic<arith::MaxNumFOp, LLVM::MaxNumOp>(patterns, policy);
  addIntrinsic<arith::MinNumFOp, LLVM::MinNumOp>(patterns, policy);
  addIntrinsic<math::AbsFOp, LLVM::FAbsOp>(patterns, policy);
  addIntrinsic<math::CeilOp, LLVM::FCeilOp>(patterns, policy);
  addIntrinsic<math::CopySignOp, LLVM::CopySignOp>(patterns, policy);
  addIntrinsic<math::FloorOp, LLVM::FFloorOp>(patterns, policy);
  addIntrinsic<math::FmaOp, LLVM::FMAOp>(patterns, policy);
  addIntrinsic<math::RoundEvenOp, LLVM::RoundEvenOp>(patterns, policy);
  addIntrinsic<math::RoundOp, LLVM::RoundOp>(patterns, policy);
  addIntrinsic<math::TruncOp, LLVM::FTruncOp>(patterns, policy);

  using enum CmpFPredicate;
  addRewrite(patterns, policy, compareWithInfinity<math::IsFiniteOp, OLT>);
  addRewrite(patterns, policy, compareWithInfinity<math::IsInfOp, OEQ>);
  addRewrite(patterns, policy, compareWithInfinity<math::IsNaNOp, UNO>);
  addRewrite(patterns, policy, lowerIsNormal);
  addRewrite(patterns, policy, lowerAbsI);
  patterns.add(lowerCarry);
}

} // namespace mlir::fuse::arithmetic
