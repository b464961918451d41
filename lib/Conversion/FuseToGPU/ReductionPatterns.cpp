//===- ReductionPatterns.cpp - Reductions within a warp -------------------===//
//
// The digits of the reduced dimension go one prime factor at a time: a slot's
// by combining registers, a lane's by a butterfly shuffle, after which both
// lanes have the result. Replicated digits belong to no dimension, so copies
// are never combined.
//
//===----------------------------------------------------------------------===//

#include "TileConverter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::fuse;
using vector::CombiningKind;

/// The digits of `dim` in binary, each with its odd factor on top, in the order
/// in which to reduce them.
static SmallVector<Digit> getSteps(const Layout &layout, int64_t dim,
                                   bool keepsOrder) {
  SmallVector<Digit> steps;
  for (Digit digit : layout.getDigits()) {
    while (digit.dim == dim && digit.size > 1) {
      Digit step = digit;
      step.size = digit.size % 2 == 0 ? 2 : digit.size;
      steps.push_back(step);
      digit.size /= step.size;
      digit.stride *= step.size;
      digit.weight *= step.size;
    }
  }
  // In free order, slots go before lanes to save shuffles, and neighbouring
  // slots go last so that they can stay packed.
  llvm::sort(steps, [&](const Digit &a, const Digit &b) {
    return keepsOrder
               ? a.stride < b.stride
               : std::pair(a.owner, a.weight) > std::pair(b.owner, b.weight);
  });
  return steps;
}

//===----------------------------------------------------------------------===//
// redux.sync
//===----------------------------------------------------------------------===//

/// How redux.sync reduces `type` across a whole warp, if it can.
static std::optional<NVVM::ReduxKind> getReduxKind(CombiningKind kind,
                                                   Type type) {
  using enum CombiningKind;
  if (getStorageBytes(type) > 4 || type.isFloat(8))
    return std::nullopt;
  switch (kind) {
  case ADD:
    return type.isFloat() ? std::nullopt : std::optional(NVVM::ReduxKind::ADD);
  case MUL:
    return std::nullopt;
  case MINUI:
    return NVVM::ReduxKind::UMIN;
  case MAXUI:
    return NVVM::ReduxKind::UMAX;
  case MINSI:
  case MINNUMF:
  case MINIMUMF:
    return NVVM::ReduxKind::MIN;
  case MAXSI:
  case MAXNUMF:
  case MAXIMUMF:
    return NVVM::ReduxKind::MAX;
  case AND:
    return NVVM::ReduxKind::AND;
  case OR:
    return NVVM::ReduxKind::OR;
  case XOR:
    return NVVM::ReduxKind::XOR;
  }
  llvm_unreachable("unknown combining kind");
}

/// Between the bits of a float and a signed integer of the same order, in
/// either direction: the magnitude of a negative number is flipped.
static Value flipNegative(ThreadBuilder &builder, Value bits) {
  Value sign = builder.binary<arith::ShRSIOp>(bits, builder.i32(31));
  return builder.binary<arith::XOrIOp>(
      bits, builder.binary<arith::AndIOp>(sign, builder.i32(INT32_MAX)));
}

static Value reduceWarp(ThreadBuilder &builder, Value value,
                        CombiningKind kind) {
  Type type = value.getType();
  Type i32 = builder.getI32Type();
  auto redux = [&](Value word) -> Value {
    return NVVM::ReduxOp::create(builder, i32, word, *getReduxKind(kind, type),
                                 builder.i32(-1));
  };
  // Sign extension keeps both the signed and the unsigned order.
  if (!type.isFloat())
    return builder.resize(redux(builder.resize(value, i32)), type);

  Type f32 = builder.getF32Type();
  if (type != f32)
    value = arith::ExtFOp::create(builder, f32, value);
  // A NaN gets the key that wins or the one that loses. Both decode as NaN.
  bool nanIsHighest =
      kind == CombiningKind::MAXIMUMF || kind == CombiningKind::MINNUMF;
  Value key = arith::SelectOp::create(
      builder,
      arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, value, value),
      builder.i32(nanIsHighest ? INT32_MAX : INT32_MIN),
      flipNegative(builder, arith::BitcastOp::create(builder, i32, value)));
  value =
      arith::BitcastOp::create(builder, f32, flipNegative(builder, redux(key)));
  return type == f32 ? value : arith::TruncFOp::create(builder, type, value);
}

//===----------------------------------------------------------------------===//
// The reduction
//===----------------------------------------------------------------------===//

namespace {
/// The partial results of one thread, for each source.
class Reduction {
public:
  Reduction(ThreadBuilder &builder, MultiReduceOp op, const Layout &layout,
            SmallVector<Slots> sources)
      : builder(builder), op(op), layout(layout), values(std::move(sources)),
        slots(llvm::to_vector(llvm::seq(layout.getNumSlots()))) {}

  void run() {
    std::optional<CombiningKind> kind = op.getKind();
    bool useRedux = kind && getReduxKind(*kind, values[0][0].getType()) &&
                    layout.getSpread(Owner::Lane, op.getDim()) == kLanesPerWarp;
    for (const Digit &step : getSteps(layout, op.getDim(), !kind)) {
      if (step.owner == Owner::Slot)
        reduceSlots(step);
      else if (!useRedux)
        reduceLanes(step);
    }
    if (useRedux)
      for (Value &value : values[0])
        value = reduceWarp(builder, value, *kind);
  }

  /// Puts the results in the order of `reduced`.
  void reorder(const Layout &reduced) {
    values = take(llvm::map_to_vector(
        llvm::seq(reduced.getNumSlots()), [&](int64_t slot) {
          SmallVector<int64_t> coordinates = reduced.getSlotCoordinates(slot);
          coordinates.insert(coordinates.begin() + op.getDim(), 0);
          return layout.findSlot(coordinates);
        }));
  }

  void accumulate(ArrayRef<Slots> accumulators) {
    values = combine(accumulators, values);
  }

  ArrayRef<Slots> getValues() const { return values; }

private:
  /// The partial results that stand for these slots of the source, each moved
  /// on by `distance`.
  SmallVector<Slots> take(ArrayRef<int64_t> wanted, int64_t distance = 0) {
    return llvm::map_to_vector(values, [&](const Slots &source) {
      return llvm::map_to_vector(wanted, [&](int64_t slot) {
        return source[llvm::lower_bound(slots, slot + distance) -
                      slots.begin()];
      });
    });
  }

  SmallVector<Slots> combine(ArrayRef<Slots> lhs, ArrayRef<Slots> rhs) {
    std::optional<CombiningKind> kind = op.getKind();
    bool inPairs = kind && lhs[0][0].getType().isFloat(16);
    SmallVector<Slots> operands(lhs);
    llvm::append_range(operands, rhs);
    return builder.mapSlots(operands, inPairs, [&](ValueRange sides) -> Slots {
      if (!kind)
        return cloneBody(builder, op.getCombiner(), sides);
      return {vector::makeArithReduction(builder, op.getLoc(), *kind, sides[0],
                                         sides[1])};
    });
  }

  void reduceSlots(const Digit &step) {
    auto firsts = llvm::filter_to_vector(
        slots, [&](int64_t slot) { return step.getValue(slot) == 0; });
    SmallVector<Slots> combined = take(firsts);
    for (int64_t next = 1; next < step.size; ++next)
      combined = combine(combined, take(firsts, next * step.weight));
    values = std::move(combined);
    slots = std::move(firsts);
  }

  void reduceLanes(const Digit &step) {
    SmallVector<Slots> others;
    for (const Slots &mine : values)
      others.push_back(builder.shuffle(mine, NVVM::ShflKind::bfly,
                                       builder.i32(step.weight)));
    if (!op.getKind())
      swapInUpperLanes(others, step.weight);
    values = combine(values, others);
  }

  /// The lane that has `bit` set holds the later elements.
  void swapInUpperLanes(MutableArrayRef<Slots> others, int64_t bit) {
    Value isUpper = builder.compare(
        arith::CmpIPredicate::ne,
        builder.binary<arith::AndIOp>(builder.getThreadId(), builder.i32(bit)),
        builder.i32(0));
    for (auto [left, right] : llvm::zip_equal(values, others)) {
      for (auto [mine, other] : llvm::zip_equal(left, right)) {
        Value earlier = arith::SelectOp::create(builder, isUpper, other, mine);
        other = arith::SelectOp::create(builder, isUpper, mine, other);
        mine = earlier;
      }
    }
  }

  ThreadBuilder &builder;
  MultiReduceOp op;
  const Layout &layout;
  SmallVector<Slots> values;
  /// For each partial result, the first slot that it stands for. Ascending.
  SmallVector<int64_t> slots;
};

struct LowerMultiReduce final : TilePattern<MultiReduceOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(MultiReduceOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &layout = tiles.getLayout(op.getSources().front());
    if (layout.getSpread(Owner::Warp, op.getDim()) > 1)
      return op.emitOpError("spans warps; run fuse-expand-reductions first");
    Layout reduced = layout.reduce(op.getDim());
    auto sources =
        tiles.spread(op, op.getSources(), adaptor.getSources(), layout);
    auto accumulators = tiles.spread(op, op.getAccumulators(),
                                     adaptor.getAccumulators(), reduced);
    if (failed(sources) || failed(accumulators))
      return failure();

    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Reduction reduction(builder, op, layout, std::move(*sources));
    reduction.run();
    reduction.reorder(reduced);
    if (!accumulators->empty())
      reduction.accumulate(*accumulators);
    return tiles.replace(rewriter, op, reduction.getValues(), reduced);
  }
};
} // namespace

void fuse::populateReductionPatterns(const TileConverter &tiles,
                                     RewritePatternSet &patterns) {
  patterns.add<LowerMultiReduce>(tiles, patterns.getContext());
}
