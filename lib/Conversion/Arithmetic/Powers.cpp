//===- Powers.cpp - Powers with whole exponents ---------------------------===//

#include "Patterns.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fuse::arithmetic {

using arith::CmpIPredicate;

/// The exponents for which products round at most three times, which keeps them
/// within the bound of `powf`.
static bool isSmallExponent(double exponent) {
  return exponent >= -2 && exponent <= 4 && exponent == std::trunc(exponent);
}

static Real multiplyOut(Real base, int exponent) {
  if (exponent == 0)
    return base.constant(1);
  if (exponent == 1)
    return base;
  // Dividing first, since base^2 may overflow where its inverse is not zero.
  if (exponent < 0)
    return multiplyOut(base.constant(1) / base, -exponent);
  Real half = multiplyOut(base, exponent / 2);
  return exponent % 2 ? half * half * base : half * half;
}

static Value raiseToSmallPower(Real base, int exponent) {
  // A square rounds only once as it is.
  Real wide = exponent == 2 ? base : base.widen();
  return multiplyOut(wide, exponent).convertTo(base.getType());
}

static Value lowerPowF(ImplicitLocOpBuilder &b, math::PowFOp op,
                       const Policy &) {
  std::optional<double> exponent = matchConstant(op.getRhs());
  if (!exponent || !isSmallExponent(*exponent))
    return nullptr;
  return raiseToSmallPower({b, op.getLhs()}, int(*exponent));
}

static Value castIndex(ImplicitLocOpBuilder &b, Value value, Type type) {
  return value.getType() == type ? value
                                 : arith::IndexCastOp::create(b, type, value);
}

static Value toInteger(ImplicitLocOpBuilder &b, Value value) {
  return value.getType().isIndex() ? castIndex(b, value, b.getI64Type())
                                   : value;
}

static Value lowerFPowI(ImplicitLocOpBuilder &b, math::FPowIOp op,
                        const Policy &) {
  Real base(b, op.getLhs());
  APInt known;
  bool isKnown = matchPattern(op.getRhs(), m_ConstantInt(&known));
  if (isKnown && isSmallExponent(known.signedRoundToDouble()))
    return raiseToSmallPower(base, known.getSExtValue());

  // The exponent must convert exactly, or be so large that only its parity
  // matters. Only for a base in f32 does that take f64.
  Value exponent = toInteger(b, op.getRhs());
  unsigned bits = isKnown ? known.getSignificantBits()
                          : exponent.getType().getIntOrFloatBitWidth();
  Real wide = base.getWidth() == 32 && bits > 24
                  ? base.convertTo(b.getF64Type())
                  : base.widen();
  Real power(b, arith::SIToFPOp::create(b, wide.getType(), exponent));
  Real magnitude = abs(wide).apply<math::PowFOp>(power);
  Real withSign = magnitude.apply<math::CopySignOp>(wide);
  return select(testBit(b, exponent, 0), withSign, magnitude)
      .convertTo(base.getType());
}

/// By squaring, with the exponent read as unsigned.
static Value raiseInteger(ImplicitLocOpBuilder &b, Value base, Value exponent) {
  Type type = base.getType();
  Value zero = createInteger(b, type, 0), one = createInteger(b, type, 1);
  auto test = [&](OpBuilder &, Location, ValueRange state) {
    Value remains = arith::CmpIOp::create(b, CmpIPredicate::ne, state[2], zero);
    scf::ConditionOp::create(b, remains, state);
  };
  auto step = [&](OpBuilder &, Location, ValueRange state) {
    Value result = state[0], square = state[1], rest = state[2];
    Value factor = arith::SelectOp::create(b, testBit(b, rest, 0), square, one);
    scf::YieldOp::create(b, ValueRange{arith::MulIOp::create(b, result, factor),
                                       arith::MulIOp::create(b, square, square),
                                       arith::ShRUIOp::create(b, rest, one)});
  };
  return scf::WhileOp::create(b, TypeRange{type, type, type},
                              ValueRange{one, base, exponent}, test, step)
      .getResult(0);
}

static Value lowerIPowI(ImplicitLocOpBuilder &b, math::IPowIOp op,
                        const Policy &) {
  Value base = toInteger(b, op.getLhs()), exponent = toInteger(b, op.getRhs());
  Type type = base.getType();
  Value zero = createInteger(b, type, 0), one = createInteger(b, type, 1);
  if (type.isInteger(1))
    return arith::SelectOp::create(b, exponent, base, one);

  // A negative power truncates to zero, unless the base is 1 or -1.
  Value isNegative =
      arith::CmpIOp::create(b, CmpIPredicate::slt, exponent, zero);
  Value isLarge = arith::CmpIOp::create(b, CmpIPredicate::ne,
                                        math::AbsIOp::create(b, base), one);
  Value vanishes = arith::AndIOp::create(b, isNegative, isLarge);
  Value power = arith::SelectOp::create(b, vanishes, zero,
                                        raiseInteger(b, base, exponent));
  return castIndex(b, power, op.getType());
}

void populatePowerPatterns(RewritePatternSet &patterns, const Policy &policy) {
  addRewrite(patterns, policy, lowerPowF);
  addRewrite(patterns, policy, lowerFPowI);
  addRewrite(patterns, policy, lowerIPowI);
}

} // namespace mlir::fuse::arithmetic
