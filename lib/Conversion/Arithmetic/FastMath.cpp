//===- FastMath.cpp - Algebra that fast math allows -----------------------===//
//
// These rewrites move roundings but never reorder a sum, so compensated sums
// and rounding tricks survive. Together they turn a GELU,
//
//   0.5 x (1 + tanh(c (x + k x^3)))
//
// into the six instructions of x / (1 + 2^(x (c' + k' x^2))).
//
//===----------------------------------------------------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numbers>

namespace mlir::fuse::arithmetic {

using arith::FastMathFlags;
using std::numbers::log2e;

namespace {
/// A constant times a value.
struct Scaled {
  double factor;
  Value value;
};
} // namespace

/// Both orders of a commutative op's operands.
static std::array<std::pair<Value, Value>, 2> inEitherOrder(Operation *op) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  return {{{lhs, rhs}, {rhs, lhs}}};
}

/// The op that defines `value`, if absorbing it into its user saves it.
template <typename Op>
static Op matchSoleUse(Value value) {
  return value.hasOneUse() ? value.getDefiningOp<Op>() : nullptr;
}

static std::optional<Scaled> matchScaled(Value value) {
  if (auto negation = value.getDefiningOp<arith::NegFOp>())
    return Scaled{-1, negation.getOperand()};
  if (auto product = value.getDefiningOp<arith::MulFOp>())
    for (auto [first, second] : inEitherOrder(product))
      if (std::optional<double> factor = matchConstant(first))
        return Scaled{*factor, second};
  return std::nullopt;
}

/// The other term of a sum with 1.
static Value matchOnePlus(Value value) {
  if (auto sum = value.getDefiningOp<arith::AddFOp>())
    for (auto [first, second] : inEitherOrder(sum))
      if (matchConstant(first) == 1)
        return second;
  return nullptr;
}

bool isLogisticDenominator(Value value) {
  Value term = matchOnePlus(value);
  return term &&
         isa_and_present<math::ExpOp, math::Exp2Op>(term.getDefiningOp());
}

/// Whether a constant keeps its precision in f32, and is neither zero nor
/// infinite, either of which could make a NaN.
static bool isOrdinary(double number) { return std::isnormal(float(number)); }

//===----------------------------------------------------------------------===//
// Exponentials
//
// No flag of a single op covers these, so they need the option.
//===----------------------------------------------------------------------===//

/// Exposes the factor log2(e), so that it can merge with another.
static Value useBaseTwo(ImplicitLocOpBuilder &b, math::ExpOp op,
                        const Policy &) {
  if (!op.getType().isF32())
    return nullptr;
  return (Real(b, op.getOperand()) * log2e).apply<math::Exp2Op>();
}

/// 1 + tanh(u) = 2 / (1 + e^(-2u)), which is cheaper and cancels nothing.
static Value useLogistic(ImplicitLocOpBuilder &b, arith::AddFOp op,
                         const Policy &) {
  Value term = matchOnePlus(op);
  auto tanh = term ? matchSoleUse<math::TanhOp>(term) : nullptr;
  if (!tanh || !op.getType().isF32())
    return nullptr;
  Real u(b, tanh.getOperand());
  Real denominator = (u * (-2 * log2e)).apply<math::Exp2Op>() + 1;
  return u.constant(2) / denominator;
}

/// c * (k * x) = (c * k) * x
static Value mergeFactors(ImplicitLocOpBuilder &b, arith::MulFOp op,
                          const Policy &) {
  std::optional<Scaled> outer = matchScaled(op);
  std::optional<Scaled> inner =
      outer ? matchScaled(outer->value) : std::nullopt;
  if (!inner || !op.getType().isF32() ||
      !isOrdinary(outer->factor * inner->factor))
    return nullptr;
  double factor = outer->factor * inner->factor;
  return factor == 1 ? inner->value : Real(b, inner->value) * factor;
}

/// y * (a / d) = (y * a) / d for a logistic d, if y * a is then free or merges.
static Value scaleLogistic(ImplicitLocOpBuilder &b, arith::MulFOp op,
                           const Policy &) {
  for (auto [factor, other] : inEitherOrder(op)) {
    auto quotient = matchSoleUse<arith::DivFOp>(other);
    if (!quotient || !isLogisticDenominator(quotient.getRhs()))
      continue;
    Real dividend(b, quotient.getLhs()), divisor(b, quotient.getRhs());
    if (matchConstant(dividend) == 1)
      return Real(b, factor) / divisor;
    if (op.getType().isF32() &&
        (matchConstant(dividend) ||
         (matchConstant(factor) && matchScaled(dividend))))
      return Real(b, factor) * dividend / divisor;
  }
  return nullptr;
}

/// The x^2 of a product x^2 * x.
static Value matchSquareInCube(Value cube, Value x) {
  if (auto product = cube.getDefiningOp<arith::MulFOp>())
    for (auto [first, second] : inEitherOrder(product))
      if (auto square = second.getDefiningOp<arith::MulFOp>())
        if (first == x && square.getLhs() == x && square.getRhs() == x)
          return square;
  return nullptr;
}

/// c * (x + k * x^3) = x * (c + c * k * x^2). A positive k rules out
/// cancellation.
static Value factorCubic(ImplicitLocOpBuilder &b, arith::MulFOp op,
                         const Policy &) {
  std::optional<Scaled> outer = matchScaled(op);
  auto sum = outer ? matchSoleUse<arith::AddFOp>(outer->value) : nullptr;
  if (!sum || !op.getType().isF32())
    return nullptr;
  for (auto [x, other] : inEitherOrder(sum)) {
    std::optional<Scaled> cubic = matchScaled(other);
    Value square = cubic ? matchSquareInCube(cubic->value, x) : nullptr;
    if (square && cubic->factor > 0 &&
        isOrdinary(outer->factor * cubic->factor))
      return fma({b, square}, outer->factor * cubic->factor, outer->factor) *
             Real(b, x);
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Reciprocals
//===----------------------------------------------------------------------===//

static bool mayUseReciprocal(Operation *op, Value divisor,
                             const Policy &policy) {
  auto division = dyn_cast<arith::DivFOp>(op);
  return division && division.getRhs() == divisor &&
         matchConstant(division.getLhs()) != 1 &&
         policy.allows(op, FastMathFlags::arcp);
}

static Value multiplyByConstant(ImplicitLocOpBuilder &b, arith::DivFOp op,
                                const Policy &policy) {
  std::optional<double> divisor = matchConstant(op.getRhs());
  if (!divisor || !isOrdinary(1 / *divisor) ||
      !policy.allows(op, FastMathFlags::arcp))
    return nullptr;
  return (Real(b, op.getLhs()).widen() * (1 / *divisor))
      .convertTo(op.getType());
}

namespace {
/// Divisions by one value share its reciprocal, which is at least an f32.
struct ShareReciprocal final : OpRewritePattern<arith::DivFOp> {
  ShareReciprocal(MLIRContext *context, const Policy &policy)
      : Base(context), policy(policy) {}

  LogicalResult matchAndRewrite(arith::DivFOp op,
                                PatternRewriter &rewriter) const override {
    Value divisor = op.getRhs();
    if (matchConstant(divisor))
      return rewriter.notifyMatchFailure(op, "the divisor is constant");
    SetVector<Operation *> divisions;
    for (Operation *user : divisor.getUsers())
      if (mayUseReciprocal(user, divisor, policy))
        divisions.insert(user);
    if (divisions.size() < 2 || !divisions.contains(op))
      return rewriter.notifyMatchFailure(op, "the divisor is not shared");

    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    b.setInsertionPointAfterValue(divisor);
    Real wide = Real(b, divisor).widen();
    Real reciprocal = wide.constant(1) / wide;
    for (Operation *division : divisions) {
      b.setInsertionPoint(division);
      b.setLoc(division->getLoc());
      Real product = Real(b, division->getOperand(0)).widen() * reciprocal;
      rewriter.replaceOp(division, Value(product.convertTo(divisor.getType())));
    }
    return success();
  }

  Policy policy;
};
} // namespace

void populateFastAlgebraPatterns(RewritePatternSet &patterns,
                                 const Policy &policy) {
  addRewrite(patterns, policy, multiplyByConstant);
  patterns.add<ShareReciprocal>(patterns.getContext(), policy);
  if (!policy.fastMath)
    return;
  addRewrite(patterns, policy, useBaseTwo);
  addRewrite(patterns, policy, useLogistic);
  addRewrite(patterns, policy, mergeFactors);
  addRewrite(patterns, policy, scaleLogistic);
}

//===----------------------------------------------------------------------===//
// Contraction
//===----------------------------------------------------------------------===//

/// Whether `product` is of two widened f16, and so is never rounded. That
/// does not hold for bf16, whose products may overflow or be subnormal.
static bool isExact(arith::MulFOp product) {
  return llvm::all_of(product->getOperands(), [](Value factor) {
    if (auto lane = factor.getDefiningOp<vector::ExtractOp>())
      factor = lane.getSource();
    auto extension = factor.getDefiningOp<arith::ExtFOp>();
    return extension && getElementTypeOrSelf(extension.getIn()).isF16();
  });
}

/// A product with other users stays apart. Otherwise they would see it rounded
/// and the sum would not: s * x - max(s * x) could exceed zero by far.
template <typename Op>
static Value contract(ImplicitLocOpBuilder &b, Op op, const Policy &policy) {
  bool mayContract = policy.allows(op, FastMathFlags::contract);
  for (unsigned side : {0, 1}) {
    auto product = matchSoleUse<arith::MulFOp>(op->getOperand(side));
    if (!product || product->getBlock() != op->getBlock() ||
        !(isExact(product) ||
          (mayContract && policy.allows(product, FastMathFlags::contract))))
      continue;
    Real factor(b, product.getLhs()), addend(b, op->getOperand(1 - side));
    if (std::is_same_v<Op, arith::SubFOp>) {
      Real &subtracted = side == 0 ? addend : factor;
      subtracted = -subtracted;
    }
    return fma(factor, Real(b, product.getRhs()), addend);
  }
  return nullptr;
}

void populateContractionPatterns(RewritePatternSet &patterns,
                                 const Policy &policy) {
  addRewrite(patterns, policy, contract<arith::AddFOp>);
  addRewrite(patterns, policy, contract<arith::SubFOp>);
  // It is here so that all constant factors have merged by now.
  if (policy.fastMath)
    addRewrite(patterns, policy, factorCubic);
}

} // namespace mlir::fuse::arithmetic
