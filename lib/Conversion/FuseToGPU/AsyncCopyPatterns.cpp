//===- AsyncCopyPatterns.cpp - Copies by cp.async -------------------------===//
//
// A copy is planned as a load and a store that have the same runs. Each run is
// then one instruction, which reads only as many bytes as are on.
//
//===----------------------------------------------------------------------===//

#include "TileConverter.h"
#include "WindowPlan.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

/// The fewest bytes that `cp.async` can copy.
static constexpr int64_t minCopyBytes = 4;

namespace {
struct Side {
  Buffer buffer;
  AccessPlan plan;
};
} // namespace

/// Null if all of the run is on.
static Value countBytes(ThreadBuilder &builder, const AccessPlan &plan,
                        const Run &run, int64_t elementBytes) {
  if (plan.buildCount)
    return builder.binary<arith::MulIOp>(plan.buildCount(builder, run),
                                         builder.i32(elementBytes));
  if (!run.whole)
    return {};
  return arith::SelectOp::create(builder, run.whole,
                                 builder.i32(run.slots.size() * elementBytes),
                                 builder.i32(0));
}

static void copyRuns(ThreadBuilder &builder, const Side &from, const Side &to,
                     const Layout &layout, bool readOnly) {
  Type element = from.buffer.getElementType();
  int64_t elementBytes = getStorageBytes(element);
  int64_t bytes = from.plan.runs.front().slots.size() * elementBytes;
  Value enabled = builder.isFirstCopy(layout);
  if (bytes < minCopyBytes) {
    Slots slots = loadRuns(builder, from.buffer, from.plan,
                           builder.zero(element), readOnly);
    storeRuns(builder, to.buffer, to.plan, slots, enabled);
    return;
  }
  // Only the widest copies can go past the L1 cache.
  auto cache = bytes == kMaxAccessBytes ? NVVM::LoadCacheModifierKind::CG
                                        : NVVM::LoadCacheModifierKind::CA;
  builder.branch(enabled, {}, [&](ThreadBuilder &at) {
    SmallVector<Address> sources = getAddresses(at, from.buffer, from.plan);
    SmallVector<Address> targets = getAddresses(at, to.buffer, to.plan);
    for (auto [run, source, target] :
         llvm::zip_equal(from.plan.runs, sources, targets)) {
      Value size = countBytes(at, from.plan, run, elementBytes);
      Value read = source.build(at);
      NVVM::CpAsyncOp::create(at, target.build(at), read, bytes, cache, size);
    }
    return Slots();
  });
}

/// The elements, of at most `wanted`, in an aligned run along the last of
/// `rank` dimensions.
static int64_t limitRun(int64_t wanted, const WindowAlignment &window,
                        int64_t rank, int64_t elementBytes) {
  if (window.dim != rank - 1)
    return 1;
  int64_t bytes = std::clamp(window.bytes, elementBytes, kMaxAccessBytes);
  return std::gcd(wanted, bytes / elementBytes);
}

static WindowAlignment withRuns(WindowAlignment window, int64_t bytes) {
  window.bytes = bytes;
  return window;
}

/// Puts lanes side by side along `dim`, where the source is consecutive.
static Layout dealRuns(ArrayRef<int64_t> shape, int64_t dim, int64_t run,
                       int64_t numWarps) {
  int64_t last = std::ssize(shape) - 1;
  if (dim == last &&
      llvm::product_of(shape) % (numWarps * kLanesPerWarp * run) == 0)
    return llvm::cantFail(Layout::getStrided(shape, run, numWarps));
  SmallVector<int64_t> runs(shape.size(), 1), order = {dim};
  runs[last] = run;
  for (int64_t other : llvm::reverse(llvm::seq(last + 1)))
    if (other != dim)
      order.push_back(other);
  return Layout::getBlocked(shape, numWarps, runs, order, order);
}

/// The layout in which each element of `offsets` has become `length`.
static Layout lengthen(const Layout &offsets, ArrayRef<int64_t> shape,
                       int64_t length) {
  SmallVector<Digit> digits(offsets.getDigits());
  for (Digit &digit : digits)
    digit.stride *= length;
  digits.push_back({Owner::Slot, length, 1});
  return llvm::cantFail(Layout::get(shape, digits));
}

namespace {
struct LowerAsyncCopy final : TilePattern<AsyncCopyOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(AsyncCopyOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Side from = {Buffer(op.getSource(), adaptor.getSource()), {}};
    Side to = {Buffer(op.getDest(), adaptor.getDest()), {}};
    const WindowAlignment &source = tiles.getWindow(op.getSourceMutable());
    const WindowAlignment &dest = tiles.getWindow(op.getDestMutable());
    ArrayRef<int64_t> shape = op.getShape();
    int64_t bytes = getStorageBytes(from.buffer.getElementType());
    // An instruction can leave out the end of its run, but not the start.
    int64_t run = std::gcd(shape.back(), source.startMultiple);
    for (const WindowAlignment *window : {&source, &dest})
      run = limitRun(run, *window, shape.size(), bytes);

    Layout layout = dealRuns(shape, source.dim.value_or(shape.size() - 1), run,
                             tiles.getNumWarps());
    from.plan = planWindow(builder, from.buffer, adaptor.getSourceOffsets(),
                           layout, withRuns(source, run * bytes));
    to.plan = planWindow(builder, to.buffer, adaptor.getDestOffsets(), layout,
                         withRuns(dest, run * bytes));
    copyRuns(builder, from, to, layout, tiles.isReadOnly(op.getSource()));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerAsyncGather final : TilePattern<AsyncGatherOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(AsyncGatherOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &starts = tiles.getLayout(op.getOffsets());
    if (!starts.isTiled() && starts.isSplat())
      return op.emitOpError("cannot take its offsets as a splat");
    FailureOr<Slots> masks =
        op.getMask() ? tiles.spread(op, op.getMask(), adaptor.getMask(), starts)
                     : Slots(starts.getNumSlots());
    if (failed(masks))
      return failure();
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Side from = {Buffer(op.getSource(), adaptor.getSource()), {}};
    Side to = {Buffer(op.getDest(), adaptor.getDest()), {}};
    const WindowAlignment &dest = tiles.getWindow(op.getDestMutable());
    int64_t bytes = getStorageBytes(from.buffer.getElementType());
    int64_t length = op.getLength();
    int64_t run = limitRun(
        std::gcd(length, std::max<int64_t>(op.getAlignment() / bytes, 1)), dest,
        starts.getRank(), bytes);

    Layout layout = lengthen(starts, op.getShape(), length);
    to.plan = planWindow(builder, to.buffer, adaptor.getDestOffsets(), layout,
                         withRuns(dest, run * bytes));
    from.plan.distanceType = op.getOffsets().getType().getElementType();
    for (const Run &target : to.plan.runs) {
      int64_t element = layout.getSlotOffset(target.slots.front());
      int64_t slot = starts.findSlot(element / length);
      Index distance = builder.add(Index::split(adaptor.getOffsets()[slot]),
                                   {Value(), element % length});
      from.plan.runs.push_back({distance, target.slots, (*masks)[slot]});
    }
    copyRuns(builder, from, to, layout, tiles.isReadOnly(op.getSource()));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerAsyncCommit final : TilePattern<AsyncCommitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(AsyncCommitOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    rewriter.replaceOpWithNewOp<NVVM::CpAsyncCommitGroupOp>(op);
    return success();
  }
};

struct LowerAsyncWait final : TilePattern<AsyncWaitOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(AsyncWaitOp op, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (op.getKeep() == 0)
      NVVM::CpAsyncCommitGroupOp::create(rewriter, op.getLoc());
    rewriter.replaceOpWithNewOp<NVVM::CpAsyncWaitGroupOp>(op, op.getKeep());
    return success();
  }
};
} // namespace

void fuse::populateAsyncCopyPatterns(const TileConverter &tiles,
                                     RewritePatternSet &patterns) {
  patterns
      .add<LowerAsyncCommit, LowerAsyncCopy, LowerAsyncGather, LowerAsyncWait>(
          tiles, patterns.getContext());
}
