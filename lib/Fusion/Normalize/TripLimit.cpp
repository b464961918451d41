//===- TripLimit.cpp - How long a loop on data can be ---------------------===//

#include "TripLimit.h"

#include "../TensorOps.h"
#include "Guards.h"
#include "Scalars.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/InferIntRangeInterface.h"

using namespace mlir;
using namespace mlir::fuse;

/// Every iteration up to the limit is launched, so one that the program does
/// not state, and that follows only from the width of a type, must be small.
static constexpr int64_t maxImpliedLimit = 4096;
/// How many ops back a limit is looked for.
static constexpr unsigned reach = 8;

static ConstantIntRanges getRange(Value value, unsigned depth) {
  ConstantIntRanges range = ConstantIntRanges::maxRange(
      ConstantIntRanges::getStorageBitwidth(value.getType()));
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (!op || depth == 0 || !isScalarOp(op) ||
      !llvm::all_of(op->getOperandTypes(), std::mem_fn(&Type::isIntOrIndex)))
    return range;
  op.inferResultRanges(llvm::map_to_vector(op->getOperands(),
                                           [&](Value used) {
                                             return getRange(used, depth - 1);
                                           }),
                       [&](Value result, const ConstantIntRanges &inferred) {
                         if (result == value)
                           range = inferred;
                       });
  return range;
}

/// The lesser of those that are not null.
static Value createLeast(ImplicitLocOpBuilder &builder, Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  return builder.createOrFold<arith::MinSIOp>(a, b);
}

/// A value of the host that `value` does not exceed, as a signed number.
static Value createCeiling(ImplicitLocOpBuilder &builder, Value value,
                           unsigned depth = reach) {
  if (!isOnDevice(value))
    return value;
  Operation *op = value.getDefiningOp();
  if (!op || depth == 0)
    return nullptr;
  auto ofOperand = [&](unsigned i) {
    return createCeiling(builder, op->getOperand(i), depth - 1);
  };
  auto getWidth = [](Value of) {
    return ConstantIntRanges::getStorageBitwidth(of.getType());
  };
  Value ceiling;
  if (isa<arith::MinSIOp>(op)) {
    Value first = ofOperand(0);
    ceiling = createLeast(builder, first, ofOperand(1));
  } else if (isa<arith::MaxSIOp>(op)) {
    Value first = ofOperand(0), second = ofOperand(1);
    if (first && second)
      ceiling = builder.createOrFold<arith::MaxSIOp>(first, second);
  } else if (isa<arith::ExtSIOp, arith::IndexCastOp>(op) &&
             getWidth(value) >= getWidth(op->getOperand(0))) {
    if (Value narrow = ofOperand(0))
      ceiling = getValueOrCreateCastToIndexLike(builder, builder.getLoc(),
                                                value.getType(), narrow);
  }
  APInt most = getRange(value, reach).smax();
  if (ceiling || most.sgt(maxImpliedLimit))
    return ceiling;
  return arith::ConstantOp::create(builder,
                                   IntegerAttr::get(value.getType(), most));
}

/// The tensor and the dimension in which `use` is a position, if it is one.
static std::pair<Value, int64_t> getIndexedDim(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return {extract.getTensor(), use.getOperandNumber() - 1};
  if (!isa<tensor::ExtractSliceOp, tensor::InsertSliceOp>(op))
    return {};
  auto slice = cast<OffsetSizeAndStrideOpInterface>(op);
  for (auto [dim, offset] : llvm::enumerate(slice.getMixedOffsets()))
    if (offset == OpFoldResult(use.get()) && slice.getStaticSizes()[dim] > 0)
      return {op->getOperand(isa<tensor::InsertSliceOp>(op) ? 1 : 0), dim};
  return {};
}

/// A loop that takes `x[i]` in every iteration cannot go past the end of `x`.
static Value createEndOfIndexed(ImplicitLocOpBuilder &builder, scf::ForOp loop,
                                Value position) {
  for (OpOperand &use : position.getUses()) {
    Operation *user = use.getOwner();
    if (user->getBlock() != loop.getBody())
      continue;
    if (auto cast = dyn_cast<arith::IndexCastOp>(user);
        cast && cast.getType().isIndex())
      if (Value end = createEndOfIndexed(builder, loop, cast))
        return end;
    auto [tensor, dim] = getIndexedDim(use);
    if (tensor && (loop.isDefinedOutsideOfLoop(tensor) ||
                   !getTensorType(tensor).isDynamicDim(dim)))
      return getValueOrCreateConstantIndexOp(
          builder, builder.getLoc(),
          tensor::getMixedSize(builder, builder.getLoc(), tensor, dim));
  }
  return nullptr;
}

static int64_t getLargest(Type type) {
  return llvm::maxIntN(ConstantIntRanges::getStorageBitwidth(type));
}

static Value createEnd(ImplicitLocOpBuilder &builder, scf::ForOp loop) {
  Value ceiling = createCeiling(builder, loop.getUpperBound());
  Value end = createEndOfIndexed(builder, loop, loop.getInductionVar());
  if (!end)
    return ceiling;

  Type type = loop.getStep().getType();
  auto convert = [&](Type to, Value value) {
    return getValueOrCreateCastToIndexLike(builder, loop.getLoc(), to, value);
  };
  // An assertion may be waiting for the first iteration that goes too far.
  if (!isMemoryEffectFree(loop))
    end = arith::AddIOp::create(builder, end,
                                convert(end.getType(), loop.getStep()));
  Value most = arith::ConstantIndexOp::create(builder, getLargest(type));
  return createLeast(builder, ceiling,
                     convert(type, createLeast(builder, end, most)));
}

Value fuse::createTripLimit(scf::ForOp loop) {
  if (isOnDevice(loop.getInductionVar()) || loop.getUnsignedCmp())
    return nullptr;
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Value end = createEnd(builder, loop);
  if (!end || loop.getConstantStep() == 1)
    return end;
  // A counter that stepped over the end of its type would never stop. The
  // subtraction wraps, to the first value from which it would.
  Type type = end.getType();
  Value least = arith::ConstantOp::create(
      builder, IntegerAttr::get(type, -getLargest(type) - 1));
  Value firstToWrap =
      builder.createOrFold<arith::SubIOp>(least, loop.getStep());
  return createLeast(builder, end, firstToWrap);
}

/// Whether a loop could end by `value`, a scalar of the host.
static bool varies(Value value, scf::WhileOp loop) {
  return dependsOn(value, [&](Value source) {
    return isa<BlockArgument>(source) &&
           source.getParentBlock() == loop.getBeforeBody();
  });
}

/// A condition of the host that varies in `loop`, and holds wherever
/// `condition` is `value`.
static Value createConsequence(ImplicitLocOpBuilder &builder, scf::WhileOp loop,
                               Value condition, bool value = true,
                               unsigned depth = reach) {
  using Predicate = arith::CmpIPredicate;
  if (!isOnDevice(condition)) {
    if (!varies(condition, loop))
      return nullptr;
    return value
               ? condition
               : arith::XOrIOp::create(builder, condition, createTrue(builder));
  }
  Operation *op = condition.getDefiningOp();
  if (!op || depth == 0)
    return nullptr;
  auto ofOperand = [&](unsigned i, bool is) {
    return createConsequence(builder, loop, op->getOperand(i), is, depth - 1);
  };
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return ofOperand(0, !value);
  if (value ? isa<arith::AndIOp>(op) : isa<arith::OrIOp>(op)) {
    Value a = ofOperand(0, value), b = ofOperand(1, value);
    return a && b ? arith::AndIOp::create(builder, a, b) : a ? a : b;
  }
  auto compare = dyn_cast<arith::CmpIOp>(op);
  if (!compare)
    return nullptr;
  Predicate predicate = value ? compare.getPredicate()
                              : arith::invertPredicate(compare.getPredicate());
  bool rises = predicate == Predicate::slt || predicate == Predicate::sle;
  bool falls = predicate == Predicate::sgt || predicate == Predicate::sge;
  Value low = compare->getOperand(rises ? 0 : 1);
  if (!(rises || falls) || isOnDevice(low) || !varies(low, loop))
    return nullptr;
  Value high = createCeiling(builder, compare->getOperand(rises ? 1 : 0));
  if (!high)
    return nullptr;
  return arith::CmpIOp::create(builder, predicate, rises ? low : high,
                               rises ? high : low);
}

Value fuse::createTripLimit(scf::WhileOp loop) {
  scf::ConditionOp test = loop.getConditionOp();
  ImplicitLocOpBuilder builder(test.getLoc(), test);
  return createConsequence(builder, loop, test.getCondition());
}
