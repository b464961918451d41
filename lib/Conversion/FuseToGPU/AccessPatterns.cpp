//===- AccessPatterns.cpp - Loads, stores, gathers and scatters -----------===//
//
// Each op is first planned: its slots are grouped into the longest runs that
// layout and alignment allow, and each run gets a distance and a predicate.
//
//===----------------------------------------------------------------------===//

#include "AccessPlan.h"
#include "TileConverter.h"
#include "fuse-mlir/Analysis/WindowAlignment.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

/// Groups the slots into runs along `dim`, of at most `alignment` bytes. Their
/// distances and predicates are left to fill in.
static SmallVector<Run> findRuns(const Layout &layout, Type element,
                                 std::optional<int64_t> dim,
                                 int64_t alignment) {
  int64_t length = 1;
  int64_t stride = 1;
  if (dim) {
    int64_t most =
        std::min(alignment, maxAccessBytes) / getStorageBytes(element);
    length = std::gcd(layout.getRunLength(*dim), std::max<int64_t>(most, 1));
    stride = getRowMajorStrides(layout.getShape())[*dim];
  }
  SmallVector<Run> runs;
  for (int64_t slot : llvm::seq(layout.getNumSlots())) {
    int64_t first = layout.getSlotOffset(slot);
    if (first / stride % length != 0)
      continue;
    Run &run = runs.emplace_back();
    for (int64_t index : llvm::seq(length))
      run.slots.push_back(layout.findSlot(first + index * stride));
  }
  return runs;
}

//===----------------------------------------------------------------------===//
// Offsets and masks
//===----------------------------------------------------------------------===//

template <typename Op, typename Adaptor>
static FailureOr<AccessPlan>
planAddressed(ThreadBuilder &builder, const TileConverter &tiles, Op op,
              Adaptor adaptor, const Layout &layout, Type element) {
  FailureOr<Slots> offsets =
      tiles.spread(op, op.getOffsets(), adaptor.getOffsets(), layout);
  FailureOr<Slots> masks =
      op.getMask() ? tiles.spread(op, op.getMask(), adaptor.getMask(), layout)
                   : Slots(layout.getNumSlots());
  if (failed(offsets) || failed(masks))
    return failure();
  for (Value &mask : *masks)
    if (mask && matchPattern(mask, m_One()))
      mask = {};

  std::optional<int64_t> dim = op.getRunDim();
  AccessPlan plan = {findRuns(layout, element, dim, op.getAlignment()),
                     op.getOffsets().getType().getElementType()};
  SmallVector<Index> steps = dim ? builder.getCoordinates(layout, *dim)
                                 : SmallVector<Index>(layout.getNumSlots());
  for (Run &run : plan.runs) {
    int64_t first = run.slots.front();
    run.distance =
        builder.add(Index::split((*offsets)[first]),
                    {builder.resize(steps[first].base, plan.distanceType),
                     steps[first].constant});
    for (int64_t slot : run.slots) {
      run.whole = builder.both(run.whole, (*masks)[slot]);
      if (!plan.buildMask && (*masks)[slot] != (*masks)[first])
        plan.buildMask = [masks = *masks](ThreadBuilder &, int64_t slot) {
          return masks[slot];
        };
    }
  }
  return plan;
}

//===----------------------------------------------------------------------===//
// Windows
//===----------------------------------------------------------------------===//

namespace {
/// One dimension of a window, and the part of it that lies in the buffer.
class WindowSide {
public:
  WindowSide(ThreadBuilder &builder, Value offset, Index size, int64_t extent,
             SmallVector<Index> coordinates)
      : coordinates(std::move(coordinates)) {
    Index start = Index::split(offset);
    if (!start.base && !size.base && start.constant >= 0 &&
        start.constant <= size.constant - extent)
      return;
    // Clamping first makes all the rest fit 32 bits.
    Type i64 = builder.getI64Type();
    Value bound = builder.materialize(size, i64);
    Value clamped = builder.binary<arith::MinSIOp>(
        builder.binary<arith::MaxSIOp>(builder.resize(offset, i64),
                                       builder.constant(i64, -extent)),
        bound);
    Value room = builder.binary<arith::MinSIOp>(
        builder.binary<arith::SubIOp>(bound, clamped),
        builder.constant(i64, extent));
    end = builder.resize(room, builder.getI32Type());
    if (isKnownNonNegative(offset))
      return;
    Value before = builder.binary<arith::MinSIOp>(clamped, builder.zero(i64));
    begin = builder.binary<arith::SubIOp>(
        builder.i32(0), builder.resize(before, builder.getI32Type()));
  }

  Index getCoordinate(int64_t slot) const { return coordinates[slot]; }
  bool isClipped() const { return static_cast<bool>(end); }

  /// Whether the elements from that of slot `first` to that of slot `last` are
  /// in the buffer. Each comparison has a constant on one side.
  Value contains(ThreadBuilder &builder, int64_t first, int64_t last) const {
    auto test = [&](arith::CmpIPredicate predicate, int64_t slot, Value limit) {
      if (!limit)
        return Value();
      Index coordinate = coordinates[slot];
      return builder.compare(predicate, builder.i32(coordinate.constant),
                             builder.subtract({limit}, {coordinate.base}).base);
    };
    Value fromBegin = test(arith::CmpIPredicate::sge, first, begin);
    return builder.both(fromBegin, test(arith::CmpIPredicate::slt, last, end));
  }

private:
  SmallVector<Index> coordinates;
  /// Coordinates in the tile. Null where the whole tile is known to be inside.
  Value begin;
  Value end;
};
} // namespace

static Value containsAll(ThreadBuilder &builder, ArrayRef<WindowSide> sides,
                         int64_t first, int64_t last) {
  Value inside;
  for (const WindowSide &side : sides)
    inside = builder.both(inside, side.contains(builder, first, last));
  return inside;
}

static AccessPlan planWindow(ThreadBuilder &builder, const Buffer &buffer,
                             ArrayRef<ValueRange> operands,
                             const Layout &layout, int64_t promise) {
  Slots offsets = getScalars(operands);
  WindowAlignment alignment =
      getWindowAlignment(buffer.getType(), offsets, layout.getShape(), promise);
  // The tile spans the buffer's last dimensions, and one element of the others.
  int64_t leading = offsets.size() - layout.getRank();
  SmallVector<WindowSide> sides;
  for (auto [dim, offset] : llvm::enumerate(offsets)) {
    int64_t tileDim = dim - leading;
    if (tileDim < 0)
      sides.emplace_back(builder, offset, buffer.getSize(dim), 1,
                         SmallVector<Index>(layout.getNumSlots()));
    else
      sides.emplace_back(builder, offset, buffer.getSize(dim),
                         layout.getShape()[tileDim],
                         builder.getCoordinates(layout, tileDim));
  }

  AccessPlan plan = {
      findRuns(layout, buffer.getElementType(), alignment.dim, alignment.bytes),
      buffer.getDistanceType()};
  auto widen = [&](Index index) {
    return Index{builder.resize(index.base, plan.distanceType), index.constant};
  };
  for (Run &run : plan.runs) {
    SmallVector<Index> indices;
    for (auto [side, offset] : llvm::zip_equal(sides, offsets))
      indices.push_back(builder.add(widen(Index::split(offset)),
                                    widen(side.getCoordinate(run.slots[0]))));
    run.distance = buffer.getDistance(builder, indices);
    run.whole =
        containsAll(builder, sides, run.slots.front(), run.slots.back());
  }
  if (alignment.edgeMultiple % plan.runs.front().slots.size() != 0 &&
      sides[leading + *alignment.dim].isClipped())
    plan.buildMask = [sides](ThreadBuilder &edge, int64_t slot) {
      return containsAll(edge, sides, slot, slot);
    };
  return plan;
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

/// A register that a predicated load may leave unwritten would be live all
/// around a loop, or could send threads down any path. There it gets a value
/// first.
static Value getDefaultFill(ThreadBuilder &builder, const TileConverter &tiles,
                            Operation *op) {
  if (!tiles.isSteeredByData() && !op->getParentOfType<LoopLikeOpInterface>())
    return {};
  return builder.zero(getElementTypeOrSelf(op->getResult(0)));
}

/// The layout in which to store `tile`. A splat has none of its own, so there
/// it is that of the first of `others` that has, or else a new one.
static Layout getStoreLayout(const TileConverter &tiles, Value tile,
                             ArrayRef<Value> others) {
  const Layout &own = tiles.getLayout(tile);
  if (!own.isSplat() || own.getNumElements() == 1)
    return own;
  int64_t run = maxAccessBytes / getStorageBytes(getElementTypeOrSelf(tile));
  for (Value other : others) {
    if (!other || tiles.getLayout(other).isSplat())
      continue;
    const Layout &layout = tiles.getLayout(other);
    if (layout.getShape() == own.getShape())
      return layout;
    if (layout.isTiled())
      return layout.broadcast(own.getShape(), run);
  }
  SmallVector<int64_t> runs(own.getRank(), 1);
  runs.back() = std::gcd(run, own.getShape().back());
  auto order = llvm::to_vector(llvm::reverse(llvm::seq(own.getRank())));
  return Layout::getBlocked(own.getShape(), own.getNumWarps(), runs, order,
                            order);
}

namespace {
struct LowerGather final : TilePattern<GatherOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(GatherOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getSource(), adaptor.getSource());
    const Layout &layout = tiles.getLayout(op);
    FailureOr<AccessPlan> plan = planAddressed(builder, tiles, op, adaptor,
                                               layout, buffer.getElementType());
    if (failed(plan))
      return failure();
    Slots slots =
        loadRuns(builder, buffer, *plan, getDefaultFill(builder, tiles, op),
                 tiles.isReadOnly(op.getSource()));
    return tiles.replace(rewriter, op, slots, layout);
  }
};

struct LowerScatter final : TilePattern<ScatterOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(ScatterOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getDest(), adaptor.getDest());
    Layout layout =
        getStoreLayout(tiles, op.getValue(), {op.getMask(), op.getOffsets()});
    FailureOr<AccessPlan> plan = planAddressed(builder, tiles, op, adaptor,
                                               layout, buffer.getElementType());
    if (failed(plan))
      return failure();
    storeRuns(builder, buffer, *plan,
              *tiles.spread(op, op.getValue(), adaptor.getValue(), layout),
              builder.isFirstCopy(layout));
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerLoad final : TilePattern<LoadOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(LoadOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getSource(), adaptor.getSource());
    const Layout &layout = tiles.getLayout(op);
    AccessPlan plan = planWindow(builder, buffer, adaptor.getOffsets(), layout,
                                 op.getAlignment());
    Value fill = op.getFill() ? adaptor.getFill().front()
                              : getDefaultFill(builder, tiles, op);
    Slots slots =
        loadRuns(builder, buffer, plan, fill, tiles.isReadOnly(op.getSource()));
    return tiles.replace(rewriter, op, slots, layout);
  }
};

struct LowerStore final : TilePattern<StoreOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(StoreOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getDest(), adaptor.getDest());
    Layout layout = getStoreLayout(tiles, op.getValue(), {});
    AccessPlan plan = planWindow(builder, buffer, adaptor.getOffsets(), layout,
                                 op.getAlignment());
    storeRuns(builder, buffer, plan,
              *tiles.spread(op, op.getValue(), adaptor.getValue(), layout),
              builder.isFirstCopy(layout));
    rewriter.eraseOp(op);
    return success();
  }
};
} // namespace

void fuse::populateAccessPatterns(const TileConverter &tiles,
                                  RewritePatternSet &patterns) {
  patterns.add<LowerGather, LowerLoad, LowerScatter, LowerStore>(
      tiles, patterns.getContext());
}
