//===- HostArithmetic.cpp - Scalar ops that upstream gets wrong on a CPU --===//
//
// Upstream has no lowering for these, one that rounds wrongly, or one that
// calls a function which the C library or libgcc lacks. The library would then
// fail only when it is loaded.
//
//===----------------------------------------------------------------------===//

#include "Library.h"

#include "fuse-mlir/Conversion/Arithmetic/Expansions.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::fuse;
using arith::CmpIPredicate;

static Value getInteger(ImplicitLocOpBuilder &builder, Type type,
                        int64_t value) {
  return arith::ConstantIntOp::create(builder, type, value);
}

/// An `index` as an i64, and any other integer as it is.
static Value toInteger(ImplicitLocOpBuilder &builder, Value value) {
  if (!value.getType().isIndex())
    return value;
  return arith::IndexCastOp::create(builder, builder.getI64Type(), value);
}

static Value isOdd(ImplicitLocOpBuilder &builder, Value integer) {
  Value one = getInteger(builder, integer.getType(), 1);
  return arith::CmpIOp::create(builder, CmpIPredicate::eq, one,
                               arith::AndIOp::create(builder, integer, one));
}

static Value expand(ImplicitLocOpBuilder &builder, math::RsqrtOp op) {
  return arith::DivFOp::create(
      builder,
      arith::ConstantOp::create(builder, builder.getFloatAttr(op.getType(), 1)),
      math::SqrtOp::create(builder, op.getOperand()));
}

static Value expand(ImplicitLocOpBuilder &builder, math::ClampFOp op) {
  return arith::MaximumFOp::create(
      builder, arith::MinimumFOp::create(builder, op.getValue(), op.getMax()),
      op.getMin());
}

static Value expand(ImplicitLocOpBuilder &builder, math::IsInfOp op) {
  return LLVM::IsFPClass::create(builder, op.getType(), op.getOperand(),
                                 llvm::fcInf);
}

static Value expand(ImplicitLocOpBuilder &builder, math::IsNormalOp op) {
  return LLVM::IsFPClass::create(builder, op.getType(), op.getOperand(),
                                 llvm::fcNormal);
}

static Value expand(ImplicitLocOpBuilder &builder, math::FPowIOp op) {
  Type wide = builder.getF64Type();
  bool isWide = op.getType() == wide;
  Value base = op.getLhs(), exponent = toInteger(builder, op.getRhs());
  if (!isWide)
    base = arith::ExtFOp::create(builder, wide, base);
  Value power = math::PowFOp::create(
      builder, base, arith::SIToFPOp::create(builder, wide, exponent));
  // A huge exponent is even once it is a float.
  power = arith::SelectOp::create(
      builder, isOdd(builder, exponent),
      math::CopySignOp::create(builder, power, base), power);
  return isWide ? power : arith::TruncFOp::create(builder, op.getType(), power);
}

/// Squares and multiplies. That is right for a negative exponent too if the
/// base is 1 or -1, and any other base then gives 0.
static Value expand(ImplicitLocOpBuilder &builder, math::IPowIOp op) {
  Value lhs = toInteger(builder, op.getLhs());
  Value rhs = toInteger(builder, op.getRhs());
  Type type = lhs.getType();
  Value zero = getInteger(builder, type, 0), one = getInteger(builder, type, 1);
  Value power = one, square = lhs, exponent = rhs;
  for (unsigned bit = 0; bit < type.getIntOrFloatBitWidth(); ++bit) {
    power = arith::SelectOp::create(
        builder, isOdd(builder, exponent),
        arith::MulIOp::create(builder, power, square), power);
    square = arith::MulIOp::create(builder, square, square);
    exponent = arith::ShRUIOp::create(builder, exponent, one);
  }
  Value isFraction = arith::AndIOp::create(
      builder, arith::CmpIOp::create(builder, CmpIPredicate::slt, rhs, zero),
      arith::CmpIOp::create(builder, CmpIPredicate::ne, one,
                            math::AbsIOp::create(builder, lhs)));
  power = arith::SelectOp::create(builder, isFraction, zero, power);
  if (!op.getType().isIndex())
    return power;
  return arith::IndexCastOp::create(builder, op.getType(), power);
}

/// LLVM ignores the mode of a constrained truncation.
static Value expand(ImplicitLocOpBuilder &builder, arith::TruncFOp op) {
  return op.getRoundingmode() ? arithmetic::expandRoundingMode(builder, op)
                              : nullptr;
}

/// LLVM goes through f32, and so rounds twice. This goes through f64, which is
/// exact below 2^53. A larger integer is first rounded to an odd multiple of
/// 2^11, which keeps all that the rounding to bf16 needs.
template <typename Op, typename Extend>
static Value convertToBFloat(ImplicitLocOpBuilder &builder, Op op) {
  Value integer = op.getIn();
  unsigned width = integer.getType().getIntOrFloatBitWidth();
  if (!op.getType().isBF16() || width <= 24 || width > 64)
    return nullptr;
  Type i64 = builder.getI64Type(), f64 = builder.getF64Type();
  if (width < 64)
    integer = Extend::create(builder, i64, integer);

  constexpr int64_t lowBits = (1 << 11) - 1;
  Value mask = getInteger(builder, i64, lowBits);
  Value low = arith::AndIOp::create(builder, integer, mask);
  Value sticky = arith::AddIOp::create(builder, low, mask);
  Value odd = arith::OrIOp::create(builder, integer, sticky);
  odd = arith::AndIOp::create(builder, odd, getInteger(builder, i64, ~lowBits));

  Value small = Op::create(builder, f64, integer);
  Value large = Op::create(builder, f64, odd);
  Value limit =
      arith::ConstantOp::create(builder, builder.getF64FloatAttr(0x1p53));
  Value isSmall =
      arith::CmpFOp::create(builder, arith::CmpFPredicate::OLT,
                            math::AbsFOp::create(builder, small), limit);
  return arith::TruncFOp::create(
      builder, op.getType(),
      arith::SelectOp::create(builder, isSmall, small, large));
}

static Value expand(ImplicitLocOpBuilder &builder, arith::SIToFPOp op) {
  return convertToBFloat<arith::SIToFPOp, arith::ExtSIOp>(builder, op);
}

static Value expand(ImplicitLocOpBuilder &builder, arith::UIToFPOp op) {
  return convertToBFloat<arith::UIToFPOp, arith::ExtUIOp>(builder, op);
}

void fuse::expandHostArithmetic(ModuleOp module) {
  module.getContext()
      ->loadDialect<arith::ArithDialect, math::MathDialect,
                    LLVM::LLVMDialect>();
  module.walk([](Operation *op) {
    ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
    auto replace = [&](auto typed) {
      if (!typed.getType().isIntOrIndexOrFloat())
        return;
      builder.setInsertionPoint(op);
      // Null if upstream is right for this case.
      if (Value result = expand(builder, typed)) {
        typed.replaceAllUsesWith(result);
        op->erase();
      }
    };
    llvm::TypeSwitch<Operation *>(op)
        .Case<arith::SIToFPOp, arith::TruncFOp, arith::UIToFPOp, math::ClampFOp,
              math::FPowIOp, math::IPowIOp, math::IsInfOp, math::IsNormalOp,
              math::RsqrtOp>(replace)
        .Case([&](arith::AddUIExtendedOp sum) {
          if (!sum.getSum().getType().isIndex())
            return;
          builder.setInsertionPoint(op);
          op->replaceAllUsesWith(arithmetic::expandCarry(builder, sum));
          op->erase();
        });
  });
}

// Both round to nearest even. An f64 is first rounded to odd, which keeps all
// that the second rounding needs.
constexpr llvm::StringLiteral bfloatConversions = R"(
define internal bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %rounded = lshr i32 %sum, 16
  %quiet = or i32 %high, 64
  %isNaN = fcmp uno float %x, %x
  %chosen = select i1 %isNaN, i32 %quiet, i32 %rounded
  %short = trunc i32 %chosen to i16
  %result = bitcast i16 %short to bfloat
  ret bfloat %result
}
define internal bfloat @__truncdfbf2(double %x) {
  %nearest = fptrunc double %x to float
  %back = fpext float %nearest to double
  %xBits = bitcast double %x to i64
  %backBits = bitcast double %back to i64
  %isInexact = fcmp one double %back, %x
  %isLarger = icmp ugt i64 %backBits, %xBits
  %grew = and i1 %isInexact, %isLarger
  %step = zext i1 %grew to i32
  %sticky = zext i1 %isInexact to i32
  %bits = bitcast float %nearest to i32
  %chopped = sub i32 %bits, %step
  %oddBits = or i32 %chopped, %sticky
  %odd = bitcast i32 %oddBits to float
  %result = call bfloat @__truncsfbf2(float %odd)
  ret bfloat %result
})";

void fuse::defineBFloatConversions(llvm::Module &module) {
  llvm::SMDiagnostic error;
  [[maybe_unused]] bool hasFailed = llvm::parseAssemblyInto(
      {bfloatConversions, "bfloat"}, &module, /*Index=*/nullptr, error);
  assert(!hasFailed && "the text above is valid");
}
