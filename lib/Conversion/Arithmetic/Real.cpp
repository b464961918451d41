//===- Real.cpp - Write floating-point formulas as C++ --------------------===//

#include "Real.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::fuse::arithmetic {

Real Real::constant(double number) const {
  return wrap(arith::ConstantOp::create(
      *builder, builder->getFloatAttr(getType(), number)));
}

Real Real::callIntrinsic(StringRef name, ValueRange others) const {
  SmallVector<Value> operands = {value};
  llvm::append_range(operands, others);
  return wrap(LLVM::CallIntrinsicOp::create(*builder, value.getType(),
                                            builder->getStringAttr(name),
                                            operands)
                  ->getResult(0));
}

Value Real::compare(arith::CmpFPredicate predicate, Operand rhs) const {
  return arith::CmpFOp::create(*builder, predicate, value,
                               rhs.materialize(*this));
}

Real Real::convertTo(Type type) const {
  if (type == value.getType())
    return *this;
  if (type.getIntOrFloatBitWidth() > getWidth())
    return wrap(arith::ExtFOp::create(*builder, type, value));
  return wrap(arith::TruncFOp::create(*builder, type, value));
}

Real Real::widen() const {
  return getWidth() < 32 ? convertTo(builder->getF32Type()) : *this;
}

Value Real::getBits() const {
  return arith::BitcastOp::create(*builder, builder->getIntegerType(getWidth()),
                                  value);
}

Real abs(Real x) { return x.apply<math::AbsFOp>(); }

Real fma(Real x, Real::Operand factor, Real::Operand addend) {
  // Named, because the order in which arguments are evaluated is open.
  Value second = factor.materialize(x), third = addend.materialize(x);
  return x.wrap(math::FmaOp::create(x.getBuilder(), x, second, third));
}

Real select(Value condition, Real ifTrue, Real::Operand ifFalse) {
  return ifTrue.wrap(arith::SelectOp::create(
      ifTrue.getBuilder(), condition, ifTrue, ifFalse.materialize(ifTrue)));
}

Real evaluatePolynomial(Real x, ArrayRef<double> coefficients) {
  Real sum = x.constant(coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, coefficient);
  return sum;
}

Value createInteger(ImplicitLocOpBuilder &builder, Type type, int64_t number) {
  APInt bits = APInt(64, number).sextOrTrunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(builder, builder.getIntegerAttr(type, bits));
}

Value testBit(ImplicitLocOpBuilder &builder, Value integer, unsigned position) {
  Value bit = createInteger(builder, integer.getType(), int64_t(1) << position);
  Value masked = arith::AndIOp::create(builder, integer, bit);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, masked, bit);
}

std::optional<double> matchConstant(Value value) {
  FloatAttr number;
  if (!matchPattern(value, m_Constant(&number)))
    return std::nullopt;
  return number.getValueAsDouble();
}

} // namespace mlir::fuse::arithmetic
