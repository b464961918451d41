//===- WarpgroupPatterns.cpp - Products by wgmma --------------------------===//
//
// Inline PTX, since NVVM has no op for a left operand in registers. Descriptors
// follow the PTX ISA's "Matrix Descriptor Format".
//
//===----------------------------------------------------------------------===//

#include "Buffer.h"
#include "InlinePtx.h"
#include "TileConverter.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

/// The rows of one instruction.
static constexpr int64_t warpgroupRows = kMmaRows * warpsPerWarpgroup;

/// The compiler does not know that `wgmma` uses registers after it has been
/// issued. This keeps other ops on `values` on their side of a fence or a wait.
static Slots pin(ThreadBuilder &builder, ValueRange values) {
  InlinePtx ptx(builder);
  for (Value value : values)
    ptx.addResult(value.getType());
  for (auto [index, value] : llvm::enumerate(values))
    ptx.tie(index, value);
  return ptx.build("", /*touchesChangingMemory=*/true);
}

namespace {
/// An operand in shared memory.
class SharedOperand {
public:
  /// This thread's part starts `firstLine` rows of the left operand in.
  SharedOperand(ThreadBuilder &builder, const Buffer &buffer,
                ArrayRef<ValueRange> offsets, bool hasDepthAlongRows,
                Value firstLine = {})
      : buffer(buffer), hasDepthAlongRows(hasDepthAlongRows) {
    SmallVector<Index> indices = buffer.narrow(builder, getScalars(offsets));
    Index &line = indices.end()[hasDepthAlongRows ? -2 : -1];
    line = builder.add(line, {firstLine});
    Value address =
        LLVM::PtrToIntOp::create(builder, builder.getI32Type(),
                                 buffer.getPanelAddress(builder, indices));
    constexpr int64_t addressMask = (1 << 18) - 1;
    start = builder.binary<arith::ShRUIOp>(
        builder.binary<arith::AndIOp>(address, builder.i32(addressMask)),
        builder.i32(4));
    start = arith::ExtUIOp::create(builder, builder.getI64Type(), start);
  }

  /// Of the part that starts at these coordinates of the window.
  Value describe(ThreadBuilder &builder, int64_t line, int64_t depth) const {
    int64_t swizzle = buffer.getSwizzleBytes();
    auto [row, column] =
        hasDepthAlongRows ? std::pair(line, depth) : std::pair(depth, line);
    column *= getStorageBytes(buffer.getElementType());
    int64_t offset = column / swizzle * buffer.getPanelBytes() + row * swizzle +
                     column % swizzle;
    int64_t leading = hasDepthAlongRows ? 1 : buffer.getPanelBytes() / 16;
    uint64_t mode = llvm::Log2_64(256 / swizzle);
    uint64_t high = mode << 30 | swizzledRows * swizzle / 16;
    return builder.binary<arith::AddIOp>(
        start, builder.constant(start.getType(),
                                (high << 32) + (leading << 16) + offset / 16));
  }

private:
  Buffer buffer;
  bool hasDepthAlongRows;
  /// The address in units of 16 bytes.
  Value start;
};
} // namespace

static StringRef getTypeName(Type element, bool isUnsigned) {
  if (element.isInteger())
    return isUnsigned ? "u8" : "s8";
  if (element.isF32())
    return "tf32";
  return element.isF16() ? "f16" : "bf16";
}

static bool isZero(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

/// `lhs` is a descriptor or four registers. Sums that are all zero are not
/// read, which saves setting their registers.
static void issue(ThreadBuilder &builder, WgmmaOp op, ValueRange lhs, Value rhs,
                  MutableArrayRef<Value> sums) {
  Product product = op.getProduct();
  Type element = op.getRhs().getType().getElementType();
  bool adds = !llvm::all_of(sums, isZero);
  InlinePtx ptx(builder);
  auto results = llvm::map_to_vector(
      sums, [&](Value sum) { return ptx.addResult(sum.getType()); });
  auto left =
      llvm::map_to_vector(lhs, [&](Value word) { return ptx.addInput(word); });
  std::string text = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4} {5}, {6}, {7}, {8}",
      product.n, product.getMmaDepth(), element.isFloat() ? "f32" : "s32",
      getTypeName(element, op.getUnsignedLhs()),
      getTypeName(element, op.getUnsignedRhs()), formatRegisters(results),
      formatRegisters(left), ptx.addInput(rhs), int(adds));
  // Neither operand is negated, and the hardware's plain form has K along rows.
  if (element.isFloat())
    text += ", 1, 1";
  if (product.packed == 2 && lhs.size() == 1)
    text += op.getTransposeLhs() ? ", 1" : ", 0";
  if (product.packed == 2)
    text += op.getTransposeRhs() ? ", 0" : ", 1";
  if (adds)
    for (auto [index, sum] : llvm::enumerate(sums))
      ptx.tie(index, sum);
  llvm::copy(ptx.build(text + ";", /*touchesChangingMemory=*/true),
             sums.begin());
}

namespace {
struct LowerWgmma final : TilePattern<WgmmaOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(WgmmaOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Product product = op.getProduct();
    int64_t numWarps = tiles.getNumWarps();
    SharedOperand rhs(builder, Buffer(op.getRhs(), adaptor.getRhs()),
                      adaptor.getRhsOffsets(), op.getTransposeRhs());
    std::optional<SharedOperand> lhs;
    Slots registers;
    if (isa<MemRefType>(op.getLhs().getType())) {
      lhs.emplace(builder, Buffer(op.getLhs(), adaptor.getLhs()),
                  adaptor.getLhsOffsets(), !op.getTransposeLhs(),
                  getFirstRow(builder));
    } else {
      FailureOr<Slots> slots =
          tiles.spread(op, op.getLhs(), adaptor.getLhs(),
                       *product.getOperandLayout(
                           Product::Lhs, op.getType().getLayout(numWarps)));
      if (failed(slots))
        return failure();
      registers = pin(builder, builder.packWords(*slots));
    }

    // Slots are in the order of the instructions' registers, row after row.
    Slots sums = adaptor.getAcc();
    int64_t steps = product.k / product.getMmaDepth(), perRow = product.n / 2;
    NVVM::WgmmaFenceAlignedOp::create(builder);
    for (int64_t step : llvm::seq(steps)) {
      int64_t depth = step * product.getMmaDepth();
      Value right = rhs.describe(builder, 0, depth);
      for (int64_t row : llvm::seq(std::ssize(sums) / perRow)) {
        Slots left =
            lhs ? Slots{lhs->describe(builder, row * kMmaRows * numWarps,
                                      depth)}
                : Slots(ArrayRef(registers).slice(4 * (row * steps + step), 4));
        issue(builder, op, left, right,
              MutableArrayRef(sums).slice(row * perRow, perRow));
      }
    }
    NVVM::WgmmaGroupSyncAlignedOp::create(builder);
    rewriter.replaceOpWithMultiple(op, {sums});
    return success();
  }

private:
  /// Of this thread's warpgroup. Null if there is only one.
  Value getFirstRow(ThreadBuilder &builder) const {
    if (tiles.getNumWarps() == warpsPerWarpgroup)
      return {};
    Value group = builder.binary<arith::DivUIOp>(
        tiles.getWarpId(), builder.i32(warpsPerWarpgroup));
    return builder.binary<arith::MulIOp>(group, builder.i32(warpgroupRows));
  }
};

struct LowerWgmmaInit final : TilePattern<WgmmaInitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(WgmmaInitOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    FailureOr<Slots> slots =
        tiles.spread(op, op.getTile(), adaptor.getTile(),
                     op.getType().getLayout(tiles.getNumWarps()));
    if (failed(slots))
      return failure();
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    bool isUnread = llvm::all_of(*slots, isZero) &&
                    llvm::all_of(op->getUsers(), llvm::IsaPred<WgmmaOp>);
    rewriter.replaceOpWithMultiple(op,
                                   {isUnread ? *slots : pin(builder, *slots)});
    return success();
  }
};

struct LowerWgmmaWait final : TilePattern<WgmmaWaitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(WgmmaWaitOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<NVVM::WgmmaWaitGroupSyncOp>(op, op.getKeep());
    return success();
  }
};

struct LowerWgmmaResult final : TilePattern<WgmmaResultOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(WgmmaResultOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    NVVM::WgmmaWaitGroupSyncOp::create(builder, uint64_t{0});
    return tiles.replace(rewriter, op, pin(builder, adaptor.getAcc()),
                         op.getAcc().getType().getLayout(tiles.getNumWarps()));
  }
};
} // namespace

void fuse::populateWarpgroupPatterns(const TileConverter &tiles,
                                     RewritePatternSet &patterns) {
  patterns.add<LowerWgmma, LowerWgmmaInit, LowerWgmmaResult, LowerWgmmaWait>(
      tiles, patterns.getContext());
}
