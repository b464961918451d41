//===- DotPatterns.cpp - Products of tiles --------------------------------===//
//
// Coordinates here are those of thread 0. Every other thread's differ by the
// same amount in the accumulator and in the operand that shares the dimension.
//
//===----------------------------------------------------------------------===//

#include "TileConverter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
/// What a thread holds of one matrix.
struct Matrix {
  Layout layout;
  Slots slots;

  Value &at(int64_t row, int64_t column) {
    return slots[layout.findSlot({row, column})];
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

static NVVM::MMATypes getMmaType(Type element, bool isUnsigned) {
  if (element.isInteger())
    return isUnsigned ? NVVM::MMATypes::u8 : NVVM::MMATypes::s8;
  if (element.isF32())
    return NVVM::MMATypes::tf32;
  return element.isF16() ? NVVM::MMATypes::f16 : NVVM::MMATypes::bf16;
}

/// Left to themselves, the tensor cores would cut f32 off and not round it.
static Value makeRegister(ThreadBuilder &builder, ValueRange elements) {
  Type element = elements.front().getType();
  if (element.isF32())
    return NVVM::ConvertFloatToTF32Op::create(builder, builder.getI32Type(),
                                              elements.front(),
                                              NVVM::FPRoundingMode::RNA);
  return element.isF16() ? builder.makeVector(elements)
                         : builder.packWords(elements).front();
}

/// The registers of the fragment that starts at `depth` along K, and at `line`
/// along the other dimension.
static Slots getFragment(ThreadBuilder &builder, const Product &product,
                         Product::Operand operand, Matrix &matrix, int64_t line,
                         int64_t depth) {
  int64_t lines = operand == Product::Lhs ? kMmaRows : kMmaColumns;
  Slots registers;
  for (int64_t k : {depth, depth + product.getMmaDepth() / 2}) {
    for (int64_t at = line; at < line + lines; at += 8) {
      Slots elements;
      for (int64_t inner : llvm::seq(k, k + product.packed))
        elements.push_back(operand == Product::Lhs ? matrix.at(at, inner)
                                                   : matrix.at(inner, at));
      registers.push_back(makeRegister(builder, elements));
    }
  }
  return registers;
}

/// An `mma.sync` waits for the last one on the same sums. A warp with few
/// fragments therefore keeps several sums of each, which take turns.
static int64_t countChains(const Product &product, const Layout &acc) {
  constexpr int64_t independentSlots = 16;
  constexpr int64_t minChainLength = 8;
  return std::max<int64_t>(
      1, std::min(independentSlots / acc.getNumSlots(),
                  product.k / product.getMmaDepth() / minChainLength));
}

static void multiplyFragments(ThreadBuilder &builder, DotOp op, Matrix &lhs,
                              Matrix &rhs, Matrix &result) {
  Product product = op.getProduct();
  Type element = op.getLhs().getType().getElementType();
  std::array types = {getMmaType(element, op.getUnsignedLhs()),
                      getMmaType(element, op.getUnsignedRhs())};
  std::optional<NVVM::MMAIntOverflow> overflow;
  if (element.isInteger())
    overflow = NVVM::MMAIntOverflow::wrapped;
  Type sums =
      builder.joinTypes(SmallVector<Type>(4, op.getType().getElementType()));

  SmallVector<Matrix, 4> chains = {result};
  Value zero = arith::ConstantOp::create(
      builder, builder.getZeroAttr(op.getType().getElementType()));
  chains.resize(countChains(product, result.layout),
                {result.layout, Slots(result.slots.size(), zero)});
  for (int64_t k = 0; k < product.k; k += product.getMmaDepth()) {
    Matrix &acc = chains[k / product.getMmaDepth() % chains.size()];
    DenseMap<int64_t, Slots> rows, columns;
    for (int64_t slot : llvm::seq(acc.layout.getNumSlots())) {
      int64_t first = acc.layout.getSlotOffset(slot);
      int64_t m = first / product.n, n = first % product.n;
      if (m % kMmaRows != 0 || n % kMmaColumns != 0)
        continue;
      if (!rows.contains(m))
        rows[m] = getFragment(builder, product, Product::Lhs, lhs, m, k);
      if (!columns.contains(n))
        columns[n] = getFragment(builder, product, Product::Rhs, rhs, n, k);
      std::array places = {&acc.at(m, n), &acc.at(m, n + 1), &acc.at(m + 8, n),
                           &acc.at(m + 8, n + 1)};
      Value mma = NVVM::MmaOp::create(
          builder, sums, rows[m], columns[n],
          llvm::to_vector(llvm::make_pointee_range(places)),
          {kMmaRows, kMmaColumns, product.getMmaDepth()}, /*b1Op=*/std::nullopt,
          overflow, types,
          std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
      for (auto [place, sum] : llvm::zip(places, builder.splitResults(mma)))
        *place = sum;
    }
  }
  result.slots = chains.front().slots;
  for (const Matrix &chain : llvm::drop_begin(chains))
    for (auto [sum, part] : llvm::zip_equal(result.slots, chain.slots))
      sum = vector::makeArithReduction(builder, op.getLoc(),
                                       vector::CombiningKind::ADD, sum, part);
}

//===----------------------------------------------------------------------===//
// One term at a time
//===----------------------------------------------------------------------===//

static void widen(ThreadBuilder &builder, Matrix &matrix, Type type,
                  bool isUnsigned) {
  for (Value &value : matrix.slots) {
    if (value.getType() == type)
      continue;
    if (type.isFloat())
      value = arith::ExtFOp::create(builder, type, value);
    else if (isUnsigned)
      value = arith::ExtUIOp::create(builder, type, value);
    else
      value = builder.resize(value, type);
  }
}

static void multiplyElements(ThreadBuilder &builder, DotOp op, Matrix &lhs,
                             Matrix &rhs, Matrix &acc) {
  Product product = op.getProduct();
  Type type = op.getType().getElementType();
  widen(builder, lhs, type, op.getUnsignedLhs());
  widen(builder, rhs, type, op.getUnsignedRhs());
  for (int64_t k : llvm::seq(product.k)) {
    for (auto [slot, sum] : llvm::enumerate(acc.slots)) {
      int64_t element = acc.layout.getSlotOffset(slot);
      Value a = lhs.at(element / product.n, k);
      Value b = rhs.at(k, element % product.n);
      if (type.isFloat())
        sum = LLVM::FMAOp::create(builder, a, b, sum);
      else
        sum = arith::AddIOp::create(builder, sum,
                                    arith::MulIOp::create(builder, a, b));
    }
  }
}

//===----------------------------------------------------------------------===//
// The pattern
//===----------------------------------------------------------------------===//

/// Code grows with the product of three sizes, which no limit on tiles bounds.
static constexpr int64_t maxInstructions = 16384;

static LogicalResult checkSize(DotOp op, const Layout &acc) {
  Product product = op.getProduct();
  int64_t instructions = product.countInstructions(acc);
  if (instructions <= maxInstructions)
    return success();
  InFlightDiagnostic error =
      op.emitOpError("takes each thread ")
      << instructions << " instructions, past the limit of " << maxInstructions;
  error.attachNote() << "loop over shorter slices of its K of " << product.k;
  return error;
}

namespace {
struct LowerDot final : TilePattern<DotOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(DotOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Product product = op.getProduct();
    const Layout &layout = tiles.getLayout(op);
    std::optional<Layout> layouts[] = {
        product.getOperandLayout(Product::Lhs, layout),
        product.getOperandLayout(Product::Rhs, layout), layout};
    if (!layouts[0] || !layouts[1])
      return op.emitOpError("cannot make its result in that layout; run "
                            "fuse-infer-layouts and fuse-insert-layout-casts");
    if (failed(checkSize(op, layout)))
      return failure();
    SmallVector<Matrix, 3> matrices;
    for (auto [tile, held, needed] :
         llvm::zip_equal(op->getOperands(), adaptor.getOperands(), layouts)) {
      FailureOr<Slots> slots = tiles.spread(op, tile, held, *needed);
      if (failed(slots))
        return failure();
      matrices.push_back({*needed, *slots});
    }
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    (product.usesTensorCores() ? multiplyFragments : multiplyElements)(
        builder, op, matrices[0], matrices[1], matrices[2]);
    return tiles.replace(rewriter, op, matrices[2].slots, layout);
  }
};
} // namespace

void fuse::populateDotPatterns(const TileConverter &tiles,
                               RewritePatternSet &patterns) {
  patterns.add<LowerDot>(tiles, patterns.getContext());
}
