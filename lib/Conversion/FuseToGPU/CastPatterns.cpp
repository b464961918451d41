//===- CastPatterns.cpp - Carrying out the plans of layout casts ----------===//
//
// Layout/CastPlan.h decides which instructions a cast takes. This file only
// translates them, and knows nothing of the layouts.
//
//===----------------------------------------------------------------------===//

#include "Buffer.h"
#include "MemoryInstructions.h"
#include "TileConverter.h"
#include "fuse-mlir/Layout/CastPlan.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::fuse;

static int64_t getElementBits(Type tile) {
  return 8 * getStorageBytes(getElementTypeOrSelf(tile));
}

static Slots pick(ValueRange values, ArrayRef<int64_t> positions) {
  return llvm::map_to_vector(positions,
                             [&](int64_t index) { return values[index]; });
}

static Value getDigit(ThreadBuilder &builder, ThreadDigit digit) {
  return builder.getThreadDigit(digit.divisor, digit.size);
}

/// Joins the terms by `Op`, starting from 0.
template <typename Op>
static Value joinTerms(ThreadBuilder &builder, ArrayRef<ThreadTerm> terms) {
  Value joined;
  for (const ThreadTerm &term : terms) {
    Value value = builder.binary<arith::MulIOp>(getDigit(builder, term.digit),
                                                builder.i32(term.factor));
    joined = joined ? builder.binary<Op>(joined, value) : value;
  }
  return joined ? joined : builder.i32(0);
}

static Value flip(ThreadBuilder &builder, Value value, int64_t bits) {
  return bits ? builder.binary<arith::XOrIOp>(value, builder.i32(bits)) : value;
}

//===----------------------------------------------------------------------===//
// Within warps
//===----------------------------------------------------------------------===//

namespace {
/// Defines one word for each step. A word of one element is that element.
struct ExchangeSteps {
  Value operator()(const ExchangePlan::Pack &pack) {
    Slots elements = pick(source, pack.slots);
    return elements.size() == 1 ? elements[0] : builder.packWords(elements)[0];
  }

  Value operator()(const ExchangePlan::Select &select) {
    Value chosen = words[select.choices.front()];
    for (int64_t value = 1; value < select.digit.size; ++value) {
      Value matches =
          builder.compare(arith::CmpIPredicate::eq,
                          getDigit(builder, select.digit), builder.i32(value));
      chosen = arith::SelectOp::create(builder, matches,
                                       words[select.choices[value]], chosen);
    }
    return chosen;
  }

  Value operator()(const ExchangePlan::Shuffle &shuffle) {
    Value lane = joinTerms<arith::AddIOp>(builder, plan.sourceLane);
    return builder.shuffle(words[shuffle.word], NVVM::ShflKind::idx,
                           flip(builder, lane, shuffle.laneFlip))[0];
  }

  ThreadBuilder &builder;
  const ExchangePlan &plan;
  ValueRange source;
  Slots words = {};
};
} // namespace

static Slots exchangeWithinWarps(ThreadBuilder &builder,
                                 const ExchangePlan &plan, ValueRange source) {
  ExchangeSteps steps = {builder, plan, source};
  for (const auto &step : plan.steps)
    steps.words.push_back(std::visit(steps, step));
  DenseMap<Value, Slots> unpacked;
  return llvm::map_to_vector(plan.results, [&](ExchangePlan::Place place) {
    Value word = steps.words[place.word];
    if (plan.elementsPerWord == 1)
      return word;
    Slots &elements = unpacked[word];
    if (elements.empty())
      elements = builder.unpackWords(word, source.front().getType());
    return elements[place.position];
  });
}

//===----------------------------------------------------------------------===//
// Through shared memory
//===----------------------------------------------------------------------===//

namespace {
/// Builds the accesses of one side of an exchange.
class Transfer {
public:
  Transfer(ThreadBuilder &builder, const Buffer &buffer, const SharedPlan &plan,
           const SharedTransfer &transfer)
      : builder(builder), buffer(buffer), plan(plan), transfer(transfer) {}

  void store(int64_t round, ValueRange slots) {
    Value isFirstCopy;
    for (ThreadDigit copy : transfer.copies)
      isFirstCopy =
          builder.both(isFirstCopy, builder.compare(arith::CmpIPredicate::eq,
                                                    getDigit(builder, copy),
                                                    builder.i32(0)));
    for (const SharedAccess &access : transfer.rounds[round]) {
      Address address = getAddress(access);
      Value guard = builder.both(isFirstCopy, getGuard(access));
      Slots elements = pick(slots, access.slots);
      if (transfer.kind == SharedTransfer::Kind::Vector)
        storeElements(builder, address, elements, guard);
      else
        storeMatrices(address, builder.packWords(elements), guard);
    }
  }

  void load(int64_t round, MutableArrayRef<Value> slots) {
    Type element = buffer.getElementType();
    for (const SharedAccess &access : transfer.rounds[round]) {
      Address address = getAddress(access);
      Value guard = getGuard(access);
      Slots words = builder.packWords(pick(slots, access.slots));
      if (transfer.kind == SharedTransfer::Kind::Vector)
        words = loadWords(builder, address, element, access.slots.size(),
                          /*readOnly=*/false, guard, words);
      else
        words = loadMatrices(address, guard, words);
      for (auto [slot, value] :
           llvm::zip_equal(access.slots, builder.unpackWords(words, element)))
        slots[slot] = value;
    }
  }

private:
  /// The part of an access's distance that depends on the thread.
  Value getBase(const SharedAccess &access) {
    Value swizzled = joinTerms<arith::XOrIOp>(builder, transfer.swizzled);
    return builder.binary<arith::AddIOp>(
        flip(builder, swizzled, access.flip),
        joinTerms<arith::AddIOp>(builder, transfer.linear));
  }

  Address getAddress(const SharedAccess &access) {
    Value &pointer = pointers[access.flip];
    if (!pointer)
      pointer = buffer.getAddress(builder, getBase(access));
    return {pointer, access.offset * getStorageBytes(buffer.getElementType())};
  }

  Value getGuard(const SharedAccess &access) {
    if (!access.isGuarded)
      return {};
    return builder.compare(arith::CmpIPredicate::ult,
                           builder.materialize({getBase(access), access.offset},
                                               builder.getI32Type()),
                           builder.i32(plan.bufferElements));
  }

  bool isTransposed() const {
    return transfer.kind == SharedTransfer::Kind::TransposedMatrix;
  }

  void storeMatrices(Address address, ValueRange words, Value guard) {
    builder.branch(guard, {}, [&](ThreadBuilder &at) {
      fuse::storeMatrices(at, address, words, isTransposed());
      return Slots();
    });
  }

  Slots loadMatrices(Address address, Value guard, ValueRange otherwise) {
    return builder.branch(guard, otherwise, [&](ThreadBuilder &at) {
      return fuse::loadMatrices(at, address, otherwise.size(), isTransposed());
    });
  }

  ThreadBuilder &builder;
  const Buffer &buffer;
  const SharedPlan &plan;
  const SharedTransfer &transfer;
  DenseMap<int64_t, Value> pointers;
};
} // namespace

template <typename ExchangeOp>
static FailureOr<SharedPlan> getPlan(const TileConverter &tiles, ExchangeOp op,
                                     RankedTensorType from,
                                     RankedTensorType to) {
  SharedPlan plan = planThroughShared(
      tiles.getLayoutOfType(from), tiles.getLayoutOfType(to),
      getElementBits(to),
      {.budgetBytes = op.getBudget(), .hasStoreMatrix = op.getStmatrix()});
  if (op.getRound() >= plan.getNumRounds() ||
      op.getBuffer().getType().getNumElements() < plan.bufferElements)
    return op.emitOpError("does not fit its plan, which takes ")
           << plan.getNumRounds() << " rounds through " << plan.bufferElements
           << " elements";
  return plan;
}

namespace {
struct LowerLayoutCast final : TilePattern<LayoutCastOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(LayoutCastOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    const Layout &from = tiles.getLayout(op.getSource());
    const Layout &to = tiles.getLayout(op);
    if (from.isSplat() || from.hasSameOwners(to))
      return tiles.replace(rewriter, op, Slots(adaptor.getSource()), from);
    int64_t bits = getElementBits(op.getType());
    if (estimateCast(from, to, bits).route == CastRoute::SharedMemory)
      return op.emitOpError("needs shared memory; run fuse-expand-casts first");
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Slots slots = exchangeWithinWarps(builder, planExchange(from, to, bits),
                                      adaptor.getSource());
    return tiles.replace(rewriter, op, slots, to);
  }
};

struct LowerExchangeStore final : TilePattern<ExchangeStoreOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(ExchangeStoreOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto plan = getPlan(tiles, op, op.getTile().getType(), op.getTo());
    if (failed(plan))
      return failure();
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getBuffer(), adaptor.getBuffer());
    Transfer(builder, buffer, *plan, plan->stores)
        .store(op.getRound(), adaptor.getTile());
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerExchangeLoad final : TilePattern<ExchangeLoadOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(ExchangeLoadOp op, Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto plan = getPlan(tiles, op, op.getFrom(), op.getType());
    if (failed(plan))
      return failure();
    ThreadBuilder builder = tiles.getBuilder(op, rewriter);
    Buffer buffer(op.getBuffer(), adaptor.getBuffer());
    const Layout &layout = tiles.getLayout(op);
    Slots slots = adaptor.getEarlier();
    slots.resize(layout.getNumSlots(), builder.zero(buffer.getElementType()));
    Transfer(builder, buffer, *plan, plan->loads).load(op.getRound(), slots);
    return tiles.replace(rewriter, op, slots, layout);
  }
};
} // namespace

void fuse::populateCastPatterns(const TileConverter &tiles,
                                RewritePatternSet &patterns) {
  patterns.add<LowerExchangeLoad, LowerExchangeStore, LowerLayoutCast>(
      tiles, patterns.getContext());
}
