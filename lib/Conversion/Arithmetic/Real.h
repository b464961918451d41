//===- Real.h - Write floating-point formulas as C++ ------------*- C++ -*-===//
//
// `fma(x * x, -1.0 / 3, 1) * x` creates the three ops and their constants.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_REAL_H
#define FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_REAL_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"

namespace mlir::fuse::arithmetic {

/// A float, and the builder on which operations with it are created. Only a
/// scalar can meet a number or be converted.
class Real {
public:
  /// Another Real, or a number that takes the type of the Real it meets.
  class Operand {
  public:
    Operand(Real real) : value(real) {}
    Operand(double number) : number(number) {}

    Value materialize(Real other) const {
      return value ? value : other.constant(number);
    }

  private:
    Value value;
    double number = 0;
  };

  Real(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), value(value) {}

  operator Value() const { return value; }
  ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  FloatType getType() const { return cast<FloatType>(value.getType()); }
  unsigned getWidth() const { return getType().getWidth(); }

  /// Another value on the same builder.
  Real wrap(Value other) const { return {*builder, other}; }
  /// `number`, rounded to this type.
  Real constant(double number) const;

  /// Creates `Op` on this value and `others`.
  template <typename Op, typename... Others>
  Real apply(Others... others) const {
    return wrap(
        Op::create(*builder, value, Operand(others).materialize(*this)...));
  }
  /// Calls an LLVM intrinsic whose operands and result have this type.
  Real callIntrinsic(StringRef name, ValueRange others = {}) const;

  Real operator-() const { return apply<arith::NegFOp>(); }
  Real operator+(Operand rhs) const { return apply<arith::AddFOp>(rhs); }
  Real operator-(Operand rhs) const { return apply<arith::SubFOp>(rhs); }
  Real operator*(Operand rhs) const { return apply<arith::MulFOp>(rhs); }
  Real operator/(Operand rhs) const { return apply<arith::DivFOp>(rhs); }

  /// Comparisons give an `i1`, which is false if either side is NaN.
  Value compare(arith::CmpFPredicate predicate, Operand rhs) const;
  Value operator<(Operand rhs) const {
    return compare(arith::CmpFPredicate::OLT, rhs);
  }
  Value operator>(Operand rhs) const {
    return compare(arith::CmpFPredicate::OGT, rhs);
  }

  /// Extends, or rounds to nearest.
  Real convertTo(Type type) const;
  /// A 16-bit value as f32; any other as it is.
  Real widen() const;
  /// The bit pattern, as an integer.
  Value getBits() const;

private:
  ImplicitLocOpBuilder *builder;
  Value value;
};

Real abs(Real x);
Real fma(Real x, Real::Operand factor, Real::Operand addend);
Real select(Value condition, Real ifTrue, Real::Operand ifFalse);

/// By Horner's rule, with at least two coefficients, the constant one first.
Real evaluatePolynomial(Real x, ArrayRef<double> coefficients);

Value createInteger(ImplicitLocOpBuilder &builder, Type type, int64_t number);

/// Whether bit `position` of an integer is set, as an `i1`.
Value testBit(ImplicitLocOpBuilder &builder, Value integer, unsigned position);

/// The value of a scalar float constant.
std::optional<double> matchConstant(Value value);

} // namespace mlir::fuse::arithmetic

#endif // FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_REAL_H
