//===- Conversions.cpp - Casts that round exactly once --------------------===//

#include "Patterns.h"
#include "fuse-mlir/Conversion/Arithmetic/Expansions.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fuse::arithmetic {

/// An integer of 32 or 64 bits as the f32 next to it whose last bit is odd, or
/// exactly. Rounding that again, to a narrower type, is as good as rounding the
/// integer itself.
static Real roundToOdd(ImplicitLocOpBuilder &b, Value integer, bool isSigned) {
  auto round = [&](StringRef mode) {
    std::string name =
        llvm::formatv("llvm.nvvm.{0}{1}2f.{2}", isSigned ? "" : "u",
                      integer.getType().isInteger(32) ? "i" : "ll", mode);
    return Real(b, LLVM::CallIntrinsicOp::create(b, b.getF32Type(),
                                                 b.getStringAttr(name), integer)
                       ->getResult(0));
  };
  Real below = round("rm"), above = round("rp");
  return select(testBit(b, below.getBits(), 0), below, above);
}

template <typename Op>
static Value lowerIntegerToFloat(ImplicitLocOpBuilder &b, Op op,
                                 const Policy &policy) {
  constexpr bool isSigned = std::is_same_v<Op, arith::SIToFPOp>;
  using Extend = std::conditional_t<isSigned, arith::ExtSIOp, arith::ExtUIOp>;
  Value integer = op.getIn();
  unsigned width = integer.getType().getIntOrFloatBitWidth();
  if (width == 1) {
    Value set = arith::ConstantOp::create(
        b, b.getFloatAttr(op.getType(), isSigned ? -1 : 1));
    return select(integer, {b, set}, 0);
  }

  // Lacking the instruction, LLVM goes through f32, rounding to nearest twice.
  if (!op.getType().isBF16() || width <= 24 ||
      policy.chip.has(ChipFeature::Bf16Arithmetic))
    return nullptr;
  if (!llvm::isPowerOf2_32(width))
    integer =
        Extend::create(b, b.getIntegerType(llvm::PowerOf2Ceil(width)), integer);
  return roundToOdd(b, integer, isSigned).convertTo(op.getType());
}

/// LLVM's conversion to `i1` tests for zero instead of truncating.
template <typename Op>
static Value lowerFloatToBit(ImplicitLocOpBuilder &b, Op op, const Policy &) {
  if (!op.getType().isInteger(1))
    return nullptr;
  return abs({b, op.getIn()}).compare(arith::CmpFPredicate::OGE, 1);
}

/// A bf16 is the upper half of an f32, so a pair extends in two instructions.
/// LLVM would first unpack it.
static Value extendPair(ImplicitLocOpBuilder &b, arith::ExtFOp op,
                        const Policy &) {
  if (op.getIn().getType() != VectorType::get(2, b.getBF16Type()) ||
      op.getType() != VectorType::get(2, b.getF32Type()))
    return nullptr;
  Type i32 = b.getI32Type();
  Value word = LLVM::BitcastOp::create(b, i32, op.getIn());
  Value low = arith::ShLIOp::create(b, word, createInteger(b, i32, 16));
  Value high =
      arith::AndIOp::create(b, word, createInteger(b, i32, 0xffff0000));
  low = arith::BitcastOp::create(b, b.getF32Type(), low);
  high = arith::BitcastOp::create(b, b.getF32Type(), high);
  return vector::FromElementsOp::create(b, op.getType(), ValueRange{low, high});
}

/// PTX has only some of the modes, for some of the types.
static Value lowerRoundingMode(ImplicitLocOpBuilder &b, arith::TruncFOp op,
                               const Policy &) {
  return op.getRoundingmode() ? expandRoundingMode(b, op) : nullptr;
}

void populateConversionPatterns(RewritePatternSet &patterns,
                                const Policy &policy) {
  addRewrite(patterns, policy, lowerIntegerToFloat<arith::SIToFPOp>);
  addRewrite(patterns, policy, lowerIntegerToFloat<arith::UIToFPOp>);
  addRewrite(patterns, policy, lowerFloatToBit<arith::FPToSIOp>);
  addRewrite(patterns, policy, lowerFloatToBit<arith::FPToUIOp>);
  addRewrite(patterns, policy, lowerRoundingMode);
  addRewrite(patterns, policy, extendPair);
}

} // namespace mlir::fuse::arithmetic
