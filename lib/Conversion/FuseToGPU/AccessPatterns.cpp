//===- AccessPatterns.cpp - Loads, stores, gathers and scatters -----------===//
//
// Each op is first planned: its slots are grouped into the longest runs that
// layout and alignment allow, and each run gets a distance and a predicate.
//
//===----------------------------------------------------------------------===//

#include "TileConverter.h"
#include "WindowPlan.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// Offsets and masks
//===----------------------------------------------------------------------===//

/// Takes out of `masks` the factors that they all have, such as the bound of
/// their row. What is left of them can then leave a loop over rows.
static Value takeGate(ThreadBuilder &builder, Slots &masks) {
  Value gate;
  while (!llvm::all_equal(masks)) {
    Slots firsts, seconds;
    for (Value mask : masks) {
      auto both = mask ? mask.getDefiningOp<arith::SelectOp>() : nullptr;
      if (!both || !matchPattern(both.getFalseValue(), m_Zero()))
        return gate;
      firsts.push_back(both.getCondition());
      seconds.push_back(both.getTrueValue());
    }
    if (llvm::all_equal(firsts)) {
      gate = builder.andThen(gate, firsts.front());
      masks = seconds;
    } else if (llvm::all_equal(seconds)) {
      // It may be poison where all of the others are false.
      gate =
          builder.both(gate, LLVM::FreezeOp::create(builder, seconds.front()));
      masks = firsts;
    } else {
      break;
    }
  }
  return gate;
}

/// Whether the sums and products that make `offsets` all promise not to wrap.
static bool neverWraps(Value offsets) {
  SetVector<Value> values;
  values.insert(offsets);
  for (size_t i = 0; i < values.size(); ++i) {
    Operation *op = values[i].getDefiningOp();
    if (auto flagged =
            dyn_cast_if_present<arith::ArithIntegerOverflowFlagsInterface>(op);
        flagged && !flagged.hasNoSignedWrap())
      return false;
    if (op && isPure(op) && op->getNumRegions() == 0)
      values.insert_range(op->getOperands());
  }
  return true;
}

template <typename Op, typename Adaptor>
static FailureOr<AccessPlan>
planAddressed(ThreadBuilder &builder, const TileConverter &tiles, Op op,
              Adaptor adaptor, const Layout &layout, const Buffer &buffer) {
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
  AccessPlan plan = {
      findRuns(layout, buffer.getElementType(), dim, op.getAlignment()),
      op.getOffsets().getType().getElementType()};
  SmallVector<Index> steps = dim ? builder.getCoordinates(layout, *dim)
                                 : SmallVector<Index>(layout.getNumSlots());
  bool hasEdges = false;
  for (Run &run : plan.runs) {
    int64_t first = run.slots.front();
    run.distance =
        builder.add(Index::split((*offsets)[first]),
                    {builder.resize(steps[first].base, plan.distanceType),
                     steps[first].constant});
    Slots own = llvm::map_to_vector(
        run.slots, [&](int64_t slot) { return (*masks)[slot]; });
    hasEdges |= !llvm::all_equal(own);
    run.gate = takeGate(builder, own);
    for (auto [slot, mask] : llvm::zip_equal(run.slots, own)) {
      (*masks)[slot] = mask;
      run.whole = builder.both(run.whole, mask);
    }
    run.whole = builder.andThen(run.gate, run.whole);
  }
  plan.isExact =
      !hasEdges && !buffer.isSwizzled() && neverWraps(op.getOffsets());
  if (hasEdges)
    plan.buildMask = [masks = *masks](ThreadBuilder &, int64_t slot) {
      return masks[slot];
    };
  if (buffer.isSwizzled()) {
    plan.distanceType = buffer.getDistanceType();
    for (Run &run : plan.runs)
      run.distance = buffer.swizzleDistance(builder, run.distance);
  }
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
  int64_t run = kMaxAccessBytes / getStorageBytes(getElementTypeOrSelf(tile));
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

static Slots loadByMatrices(ThreadBuilder &builder, const Buffer &buffer,
                            const AccessPlan &rows, const MatrixLoad &load,
                            const Layout &layout) {
  Type element = buffer.getElementType();
  int64_t count = load.elements.size() * getStorageBytes(element) / 4;
  Slots slots(layout.getNumSlots());
  SmallVector<Address> addresses = getAddresses(builder, buffer, rows);
  for (auto [run, address] : llvm::zip_equal(rows.runs, addresses)) {
    int64_t first = load.rows.getSlotOffset(run.slots.front());
    Slots words = loadMatrices(builder, address, count, load.isTransposed);
    for (auto [offset, value] :
         llvm::zip_equal(load.elements, builder.unpackWords(words, element)))
      slots[layout.findSlot(first + offset)] = value;
  }
  return slots;
}

static void storeByMatrices(ThreadBuilder &builder, const Buffer &buffer,
                            const AccessPlan &rows, const MatrixLoad &inverse,
                            const Layout &layout, ValueRange slots) {
  SmallVector<Address> addresses = getAddresses(builder, buffer, rows);
  for (auto [run, address] : llvm::zip_equal(rows.runs, addresses)) {
    int64_t first = inverse.rows.getSlotOffset(run.slots.front());
    Slots elements = llvm::map_to_vector(inverse.elements, [&](int64_t offset) {
      return slots[layout.findSlot(first + offset)];
    });
    storeMatrices(builder, address, builder.packWords(elements),
                  inverse.isTransposed);
  }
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
    FailureOr<AccessPlan> plan =
        planAddressed(builder, tiles, op, adaptor, layout, buffer);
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
    FailureOr<AccessPlan> plan =
        planAddressed(builder, tiles, op, adaptor, layout, buffer);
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
    const WindowAlignment &window = tiles.getWindow(op.getSourceMutable());
    if (std::optional<MatrixLoad> load =
            planMatrixLoad(buffer.getType(), window, layout)) {
      AccessPlan rows =
          planWindow(builder, buffer, adaptor.getOffsets(), load->rows, window);
      return tiles.replace(rewriter, op,
                           loadByMatrices(builder, buffer, rows, *load, layout),
                           layout);
    }
    AccessPlan plan =
        planWindow(builder, buffer, adaptor.getOffsets(), layout, window);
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
    Slots slots = *tiles.spread(op, op.getValue(), adaptor.getValue(), layout);
    const WindowAlignment &window = tiles.getWindow(op.getDestMutable());
    std::optional<MatrixLoad> inverse;
    if (tiles.getChip().has(ChipFeature::StMatrix) &&
        layout.getReplication() == 1)
      inverse = planMatrixLoad(buffer.getType(), window, layout);
    AccessPlan plan = planWindow(builder, buffer, adaptor.getOffsets(),
                                 inverse ? inverse->rows : layout, window);
    if (inverse)
      storeByMatrices(builder, buffer, plan, *inverse, layout, slots);
    else
      storeRuns(builder, buffer, plan, slots, builder.isFirstCopy(layout));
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
