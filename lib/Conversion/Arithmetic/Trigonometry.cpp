//===- Trigonometry.cpp - Sine, cosine and tangent in registers -----------===//
//
// An angle is split into whole quarter turns and a rest of at most pi/4, on
// which Taylor series converge quickly. For ordinary angles three fused
// multiply-adds do that (Cody and Waite). Huge ones call a function that
// multiplies by just those bits of 2/pi that matter (Payne and Hanek).
//
//===----------------------------------------------------------------------===//

#include "Trigonometry.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numbers>

namespace mlir::fuse::arithmetic {

using std::numbers::pi;

namespace {
struct Format {
  /// Successive bits of pi/2. All parts are positive, so that -0 stays -0.
  double halfPi[3];
  /// Below this, those parts are enough.
  double hugeAngle;
  int seriesTerms;
};

/// The angle quarterTurns * pi/2 + rest, modulo whole turns.
struct ReducedAngle {
  Real rest;
  Value quarterTurns;
};
} // namespace

static constexpr Format singleFormat = {
    {0x1.921fb4p0, 0x1.4442dp-24, 0x1.846988p-48}, 0x1p16, 6};
static constexpr Format doubleFormat = {
    {0x1.921fb54442d18p0, 0x1.1a62633145c06p-54, 0x1.c1cd129024e08p-107},
    0x1p30,
    9};

static const Format &getFormat(Real x) {
  return x.getWidth() == 64 ? doubleFormat : singleFormat;
}

//===----------------------------------------------------------------------===//
// Huge angles
//===----------------------------------------------------------------------===//

/// 2/pi in binary, with the point after the first word.
static constexpr uint64_t twoOverPi[] = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0,
    0xdb6295993c439041, 0xfe5163abdebbc561, 0xb7246e3a424dd2e0,
    0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b,
    0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

/// The 53 bits of a significand times this many leave 137 good bits of
/// fraction. No double lies within 2^-62 of a multiple of pi/2.
static constexpr int windowBits = 192;

static constexpr StringLiteral reducerName = "__fuse_reduce_angle";
static constexpr StringLiteral tableName = "__fuse_two_over_pi";

template <typename Op>
static Value withNumber(ImplicitLocOpBuilder &b, Value lhs, int64_t rhs) {
  return Op::create(b, lhs, createInteger(b, lhs.getType(), rhs));
}

static LLVM::GlobalOp createTable(ImplicitLocOpBuilder &b) {
  constexpr int64_t size = std::size(twoOverPi);
  auto words = DenseElementsAttr::get(
      RankedTensorType::get({size}, b.getI64Type()), ArrayRef(twoOverPi));
  return LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI64Type(), size), /*isConstant=*/true,
      LLVM::Linkage::Internal, tableName, words, /*alignment=*/8,
      unsigned(NVVM::NVVMMemorySpace::Constant));
}

/// The bits of the table from `position` on. It shifts word by word, because
/// LLVM would shift one wide integer through the stack.
static Value loadWindow(ImplicitLocOpBuilder &b, LLVM::GlobalOp table,
                        Value position) {
  Type word = b.getI64Type(), wide = b.getIntegerType(windowBits);
  Value base = LLVM::AddressOfOp::create(b, table);
  Value first = withNumber<arith::ShRUIOp>(b, position, 6);
  auto load = [&](int index) -> Value {
    Value address =
        LLVM::GEPOp::create(b, base.getType(), word, base,
                            withNumber<arith::AddIOp>(b, first, index));
    return LLVM::LoadOp::create(b, word, address);
  };

  Value window = createInteger(b, wide, 0), high = load(0);
  for (int index = 1; index <= windowBits / 64; ++index) {
    Value low = load(index);
    Value next = LLVM::FshlOp::create(b, high, low, position);
    window = withNumber<arith::ShLIOp>(b, window, 64);
    window =
        arith::OrIOp::create(b, window, arith::ExtUIOp::create(b, wide, next));
    high = low;
  }
  return window;
}

/// |x| * 2/pi modulo 4, in fixed point with two bits before the point.
static Value multiplyByTwoOverPi(Real x, LLVM::GlobalOp table) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  constexpr int64_t hiddenBit = int64_t(1) << 52;
  Value bits = abs(x).getBits();
  Value significand = withNumber<arith::OrIOp>(
      b, withNumber<arith::AndIOp>(b, bits, hiddenBit - 1), hiddenBit);
  // |x| is significand * 2^(exponent - 1075), and the table's bit at `position`
  // is worth 2^(63 - position). Start where their product is worth 2.
  Value exponent = withNumber<arith::ShRUIOp>(b, bits, 52);
  Value window =
      loadWindow(b, table, withNumber<arith::SubIOp>(b, exponent, 1075 - 62));
  return arith::MulIOp::create(
      b, window, arith::ExtUIOp::create(b, window.getType(), significand));
}

/// Reads `fraction` as a signed number in [-1/2, 1/2). Each piece converts
/// exactly, so leading zeros or ones cost no precision.
static Real convertFraction(ImplicitLocOpBuilder &b, Value fraction) {
  constexpr int pieceBits = 48, numPieces = 3;
  auto getPiece = [&](int index) {
    Value piece = arith::TruncIOp::create(
        b, b.getI64Type(),
        withNumber<arith::ShRSIOp>(b, fraction,
                                   windowBits - (index + 1) * pieceBits));
    if (index > 0)
      piece =
          withNumber<arith::AndIOp>(b, piece, (int64_t(1) << pieceBits) - 1);
    return Real(b, arith::SIToFPOp::create(b, b.getF64Type(), piece));
  };
  Real sum = getPiece(0);
  for (int index = 1; index < numPieces; ++index)
    sum = fma(sum, std::ldexp(1.0, pieceBits), getPiece(index));
  return sum * std::ldexp(1.0, -numPieces * pieceBits);
}

static ReducedAngle reduceHugeAngle(Real x, LLVM::GlobalOp table) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Value product = multiplyByTwoOverPi(x, table);
  Value halves = arith::TruncIOp::create(
      b, b.getI32Type(),
      withNumber<arith::ShRUIOp>(b, product, windowBits - 3));
  Value nearest =
      withNumber<arith::ShRUIOp>(b, withNumber<arith::AddIOp>(b, halves, 1), 1);
  Real fraction = convertFraction(b, withNumber<arith::ShLIOp>(b, product, 2));

  Value isNegative = x < 0;
  Value backwards = withNumber<arith::MulIOp>(b, nearest, -1);
  Real unit = select(isNegative, x.constant(-pi / 2), pi / 2);
  // x * 0 is NaN exactly if x is not finite.
  return {fma(fraction, unit, x * 0),
          arith::SelectOp::create(b, isNegative, backwards, nearest)};
}

/// One function per module, since a kernel may have dozens of angles in flight
/// and hardly ever a huge one.
static LLVM::LLVMFuncOp getOrCreateReducer(ImplicitLocOpBuilder &b) {
  Operation *parent = b.getInsertionBlock()->getParentOp();
  auto module = parent->getParentOfType<gpu::GPUModuleOp>();
  if (auto existing = module.lookupSymbol<LLVM::LLVMFuncOp>(reducerName))
    return existing;

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(module.getBody());
  LLVM::GlobalOp table = createTable(b);
  Type pairType = LLVM::LLVMStructType::getLiteral(
      b.getContext(), {b.getF64Type(), b.getI32Type()});
  auto function = LLVM::LLVMFuncOp::create(
      b, reducerName, LLVM::LLVMFunctionType::get(pairType, {b.getF64Type()}),
      LLVM::Linkage::Internal);
  function.setNoInline(true);

  b.setInsertionPointToStart(function.addEntryBlock(b));
  ReducedAngle angle = reduceHugeAngle({b, function.getArgument(0)}, table);
  Value pair = LLVM::PoisonOp::create(b, pairType);
  pair = LLVM::InsertValueOp::create(b, pair, angle.rest, ArrayRef<int64_t>{0});
  pair = LLVM::InsertValueOp::create(b, pair, angle.quarterTurns,
                                     ArrayRef<int64_t>{1});
  LLVM::ReturnOp::create(b, pair);
  return function;
}

static ReducedAngle callReducer(Real x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Value wide = x.convertTo(b.getF64Type());
  Value pair = LLVM::CallOp::create(b, getOrCreateReducer(b), wide).getResult();
  return {
      x.wrap(LLVM::ExtractValueOp::create(b, pair, 0)).convertTo(x.getType()),
      LLVM::ExtractValueOp::create(b, pair, 1)};
}

//===----------------------------------------------------------------------===//
// All angles
//===----------------------------------------------------------------------===//

static ReducedAngle reduceOrdinaryAngle(Real x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  Real nearest = (x * (2 / pi)).apply<math::RoundEvenOp>();
  Value quarterTurns = arith::FPToSIOp::create(b, b.getI32Type(), nearest);
  // Adding 0 turns -0 into +0, without which the rest of -0 would be +0.
  Real count = nearest + 0;
  for (double part : getFormat(x).halfPi)
    x = fma(count, -part, x);
  return {x, quarterTurns};
}

static ReducedAngle reduceAngle(Real x) {
  ImplicitLocOpBuilder &b = x.getBuilder();
  auto branch = scf::IfOp::create(b, TypeRange{x.getType(), b.getI32Type()},
                                  abs(x) < getFormat(x).hugeAngle,
                                  /*withElseRegion=*/true);
  auto fill = [&](Block *block, ReducedAngle (*reduce)(Real)) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(block);
    ReducedAngle angle = reduce(x);
    scf::YieldOp::create(b, ValueRange{angle.rest, angle.quarterTurns});
  };
  fill(branch.thenBlock(), reduceOrdinaryAngle);
  fill(branch.elseBlock(), callReducer);
  return {x.wrap(branch.getResult(0)), branch.getResult(1)};
}

/// The sum of (-square)^n / (2n + parity)!: the cosine for parity 0, and the
/// sine divided by the angle for parity 1.
static Real sumSeries(Real square, int parity) {
  SmallVector<double> coefficients = {1};
  for (int n = 1; n < getFormat(square).seriesTerms; ++n) {
    int power = 2 * n + parity;
    coefficients.push_back(-coefficients.back() / (power * (power - 1)));
  }
  return evaluatePolynomial(square, coefficients);
}

/// The sine and the cosine of at most pi/4.
static std::pair<Real, Real> computeSmallSinCos(Real angle) {
  Real square = angle * angle;
  return {sumSeries(square, 1) * angle, sumSeries(square, 0)};
}

static Real computeSin(ReducedAngle angle) {
  ImplicitLocOpBuilder &b = angle.rest.getBuilder();
  auto [sine, cosine] = computeSmallSinCos(angle.rest);
  Real value = select(testBit(b, angle.quarterTurns, 0), cosine, sine);
  Real negated = -value;
  return select(testBit(b, angle.quarterTurns, 1), negated, value);
}

Real computeSin(Real x) { return computeSin(reduceAngle(x)); }

Real computeCos(Real x) {
  auto [rest, quarterTurns] = reduceAngle(x);
  return computeSin(
      {rest, withNumber<arith::AddIOp>(x.getBuilder(), quarterTurns, 1)});
}

Real computeTan(Real x) {
  auto [rest, quarterTurns] = reduceAngle(x);
  auto [sine, cosine] = computeSmallSinCos(rest);
  Value isOdd = testBit(x.getBuilder(), quarterTurns, 0);
  Real numerator = select(isOdd, -cosine, sine);
  return numerator / select(isOdd, sine, cosine);
}

} // namespace mlir::fuse::arithmetic
