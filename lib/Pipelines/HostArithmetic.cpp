//===- HostArithmetic.cpp - Scalar ops that upstream gets wrong on a CPU --===//
//
// Upstream has no lowering for these, or one that calls a function which the C
// library or libgcc lacks. The library would then fail only when it is loaded.
//
//===----------------------------------------------------------------------===//

#include "Library.h"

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
  Value base = op.getLhs();
  if (!isWide)
    base = arith::ExtFOp::create(builder, wide, base);
  Value power = math::PowFOp::create(
      builder, base, arith::SIToFPOp::create(builder, wide, op.getRhs()));
  // A huge exponent is even once it is a float.
  power = arith::SelectOp::create(
      builder, isOdd(builder, op.getRhs()),
      math::CopySignOp::create(builder, power, base), power);
  return isWide ? power : arith::TruncFOp::create(builder, op.getType(), power);
}

/// Squares and multiplies. That is right for a negative exponent too if the
/// base is 1 or -1, and any other base then gives 0.
static Value expand(ImplicitLocOpBuilder &builder, math::IPowIOp op) {
  Type type = op.getType();
  Value zero = getInteger(builder, type, 0), one = getInteger(builder, type, 1);
  Value power = one, square = op.getLhs(), exponent = op.getRhs();
  for (unsigned bit = 0; bit < type.getIntOrFloatBitWidth(); ++bit) {
    power = arith::SelectOp::create(
        builder, isOdd(builder, exponent),
        arith::MulIOp::create(builder, power, square), power);
    square = arith::MulIOp::create(builder, square, square);
    exponent = arith::ShRUIOp::create(builder, exponent, one);
  }
  Value isFraction = arith::AndIOp::create(
      builder,
      arith::CmpIOp::create(builder, CmpIPredicate::slt, op.getRhs(), zero),
      arith::CmpIOp::create(builder, CmpIPredicate::ne, one,
                            math::AbsIOp::create(builder, op.getLhs())));
  return arith::SelectOp::create(builder, isFraction, zero, power);
}

void fuse::expandHostArithmetic(ModuleOp module) {
  module.getContext()->loadDialect<arith::ArithDialect, LLVM::LLVMDialect>();
  module.walk([](Operation *op) {
    llvm::TypeSwitch<Operation *>(op)
        .Case<math::ClampFOp, math::FPowIOp, math::IPowIOp, math::IsInfOp,
              math::IsNormalOp, math::RsqrtOp>([](auto typed) {
          if (!typed.getType().isIntOrFloat())
            return;
          ImplicitLocOpBuilder builder(typed.getLoc(), typed);
          typed.replaceAllUsesWith(expand(builder, typed));
          typed.erase();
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
