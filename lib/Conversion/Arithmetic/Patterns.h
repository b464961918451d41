//===- Patterns.h - The parts of fuse-lower-arithmetic ----------*- C++ -*-===//

#ifndef FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_PATTERNS_H
#define FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_PATTERNS_H

#include "Real.h"

#include "fuse-mlir/Target/Chip.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::fuse::arithmetic {

/// What the pass may assume and do.
struct Policy {
  /// Whether the option, or the op's own flags, grant one of `contract`, `arcp`
  /// and `afn`.
  bool allows(Operation *op, arith::FastMathFlags flag) const {
    auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
    arith::FastMathFlagsAttr flags =
        flagged ? flagged.getFastMathFlagsAttr() : nullptr;
    return fastMath || (flags && bitEnumContainsAll(flags.getValue(), flag));
  }

  const Chip &chip;
  bool fastMath;
};

/// Adds a pattern that replaces an `Op` by what `build` returns. To leave the
/// op alone, `build` returns null, having created nothing.
template <typename Op>
void addRewrite(RewritePatternSet &patterns, const Policy &policy,
                Value (*build)(ImplicitLocOpBuilder &, Op, const Policy &)) {
  struct Rewrite final : OpRewritePattern<Op> {
    Rewrite(MLIRContext *context, const Policy &policy,
            decltype(build) callback)
        : OpRewritePattern<Op>(context), policy(policy), callback(callback) {}

    LogicalResult matchAndRewrite(Op op,
                                  PatternRewriter &rewriter) const override {
      ImplicitLocOpBuilder builder(op.getLoc(), rewriter);
      Value replacement = callback(builder, op, policy);
      if (!replacement)
        return rewriter.notifyMatchFailure(op, "does not apply");
      rewriter.replaceOp(op, replacement);
      return success();
    }

    Policy policy;
    decltype(build) callback;
  };
  patterns.add<Rewrite>(patterns.getContext(), policy, build);
}

// The pass applies these in the order of their declarations, since each group
// recognises ops that a later one takes apart.

/// Small constant powers become products, and `ipowi` a loop.
void populatePowerPatterns(RewritePatternSet &patterns, const Policy &policy);

/// Algebra that `arcp` and `afn` allow, on whole formulas.
void populateFastAlgebraPatterns(RewritePatternSet &patterns,
                                 const Policy &policy);

/// A product that only a sum uses becomes an `fma`, where `contract` allows it.
void populateContractionPatterns(RewritePatternSet &patterns,
                                 const Policy &policy);

/// Maxima and minima of extended 16-bit floats work on the packed pairs.
void populatePackingPatterns(RewritePatternSet &patterns, const Policy &policy);

/// Math functions, remainders and approximate divisions.
void populateFunctionPatterns(RewritePatternSet &patterns,
                              const Policy &policy);

/// The ops that need no more than an LLVM intrinsic or a comparison.
void populateInstructionPatterns(RewritePatternSet &patterns,
                                 const Policy &policy);

/// The conversions that LLVM rounds twice, gets wrong or cannot select.
void populateConversionPatterns(RewritePatternSet &patterns,
                                const Policy &policy);

/// Whether `value` is 1 + 2^x or 1 + e^x, and so never less than 1.
bool isLogisticDenominator(Value value);

} // namespace mlir::fuse::arithmetic

#endif // FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_PATTERNS_H
