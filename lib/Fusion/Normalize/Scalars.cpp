//===- Scalars.cpp - Scalars in tensors and out of them -------------------===//
//
// StableHLO keeps even a loop's counter in a tensor, which the host could not
// read. Conversely, a loop may carry a plain f32 that it sums from a tensor,
// which the host could not hold.
//
//===----------------------------------------------------------------------===//

#include "Scalars.h"

#include "../Sizes.h"
#include "../TensorOps.h"
#include "Steps.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::fuse;

Value fuse::createZero(ImplicitLocOpBuilder &builder, Type type) {
  return arith::ConstantOp::create(
      builder, builder.getZeroAttr(getElementTypeOrSelf(type)));
}

/// Adds the scalars that `scalar` is computed from.
static void addSources(Value scalar, SetVector<Value> &sources) {
  auto add = [&](ValueRange values) {
    for (Value value : values)
      if (!isa<ShapedType>(value.getType()))
        sources.insert(value);
  };
  Channel channel = getChannel(scalar);
  for (OpOperand *sender : channel.senders)
    add(sender->get());
  if (Operation *op = scalar.getDefiningOp())
    add(channel ? ValueRange(getControls(op)) : op->getOperands());
  else if (scf::ForOp loop = scf::getForInductionVarOwner(scalar))
    add({loop.getLowerBound(), loop.getStep()});
}

bool fuse::dependsOn(Value scalar, function_ref<bool(Value)> matches) {
  SetVector<Value> sources;
  sources.insert(scalar);
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < sources.size(); ++i) {
    if (matches(sources[i]))
      return true;
    addSources(sources[i], sources);
  }
  return false;
}

bool fuse::isOnDevice(Value scalar) {
  return dependsOn(scalar, [](Value source) {
    return isa_and_present<tensor::ExtractOp>(source.getDefiningOp());
  });
}

bool fuse::isControlledByDevice(Operation *op) {
  return llvm::any_of(getControls(op), isOnDevice);
}

//===----------------------------------------------------------------------===//
// Channels
//===----------------------------------------------------------------------===//

/// Between a scalar and a tensor with no dimensions, whichever way it takes.
static Value convert(ImplicitLocOpBuilder &builder, Value value) {
  if (auto list = value.getDefiningOp<tensor::FromElementsOp>())
    return list.getElements().front();
  if (isa<TensorType>(value.getType()))
    return tensor::ExtractOp::create(builder, value, ValueRange());
  auto extract = value.getDefiningOp<tensor::ExtractOp>();
  if (extract && extract.getIndices().empty())
    return extract.getTensor();
  return tensor::FromElementsOp::create(builder, getTensorType(value), value);
}

static void convert(const Channel &channel) {
  Value first = channel.receivers.front();
  bool boxes = !isa<TensorType>(first.getType());
  Type type = boxes ? getTensorType(first) : getElementTypeOrSelf(first);
  ImplicitLocOpBuilder builder(first.getLoc(), first.getContext());
  for (Value receiver : channel.receivers) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(receiver.getUses()));
    receiver.setType(type);
    builder.setInsertionPointAfterValue(receiver);
    Value asBefore = convert(builder, receiver);
    for (OpOperand *use : uses) {
      use->set(asBefore);
      auto list = dyn_cast<tensor::FromElementsOp>(use->getOwner());
      if (list && list.getType() == type)
        list.replaceAllUsesWith(receiver);
    }
  }
  for (OpOperand *sender : channel.senders) {
    builder.setInsertionPoint(sender->getOwner());
    sender->set(convert(builder, sender->get()));
  }
}

/// An argument that an `scf.while` hands on unchanged has to stay so, which
/// makes its way in and its way on one.
static void unbox(Channel channel) {
  OpOperand &sender = *channel.senders.front();
  if (auto argument = dyn_cast<BlockArgument>(sender.get());
      argument && isa<scf::ConditionOp>(sender.getOwner()) &&
      argument.getOwner() == sender.getOwner()->getBlock())
    channel = getChannel(argument);
  SmallVector<Channel, 2> channels = {channel};
  if (auto argument = dyn_cast<BlockArgument>(channel.receivers.front()))
    for (OpOperand &use : argument.getUses())
      if (isa<scf::ConditionOp>(use.getOwner()) &&
          use.getOwner()->getBlock() == argument.getOwner())
        channels.push_back(getChannel(use));
  for (const Channel &each : channels)
    convert(each);
}

void fuse::boxDeviceScalars(func::FuncOp function) {
  function.walk<WalkOrder::PreOrder>([](Operation *op) {
    if (isTensorWork(op) || isScalarWork(op))
      return WalkResult::skip();
    for (const Channel &channel : getChannels(op))
      if (Value value = channel.receivers.front();
          isStorableType(value.getType()) && isOnDevice(value))
        convert(channel);
    return WalkResult::advance();
  });
}

//===----------------------------------------------------------------------===//
// Elements of small tensors
//===----------------------------------------------------------------------===//

static Value createExtract(ImplicitLocOpBuilder &builder, Value tensor,
                           ArrayRef<int64_t> at) {
  if (!isa<TensorType>(tensor.getType()))
    return tensor;
  return tensor::ExtractOp::create(
      builder, tensor, llvm::map_to_vector(at, [&](int64_t index) -> Value {
        return arith::ConstantIndexOp::create(builder, index);
      }));
}

/// Only `arith` is sure to give the same bits on the host as on the device.
static bool isPlainArithmetic(linalg::LinalgOp op, OpResult result) {
  return op.getIndexingMapMatchingResult(result).isIdentity() &&
         llvm::all_of(op.getBlock()->without_terminator(), [](Operation &op) {
           return isa_and_present<arith::ArithDialect>(op.getDialect());
         });
}

static Value pickFromPieces(ImplicitLocOpBuilder &builder,
                            tensor::ConcatOp concat, SmallVector<int64_t> at) {
  int64_t &position = at[concat.getDim()];
  for (Value piece : concat.getInputs()) {
    int64_t length = getTensorType(piece).getDimSize(concat.getDim());
    if (ShapedType::isDynamic(length))
      break;
    if (position < length)
      return createExtract(builder, piece, at);
    position -= length;
  }
  return nullptr;
}

/// The place in the whole tensor of an element of a constant `slice`.
template <typename Slice>
static std::optional<SmallVector<int64_t>> locate(Slice slice,
                                                  ArrayRef<int64_t> at) {
  auto place = getConstantIntValues(slice.getMixedOffsets());
  auto strides = getConstantIntValues(slice.getMixedStrides());
  if (!place || !strides)
    return std::nullopt;
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  for (auto [dim, position] : llvm::enumerate(*place))
    if (!dropped[dim])
      position += at.consume_front() * (*strides)[dim];
  return place;
}

static Value pickFromInsertion(ImplicitLocOpBuilder &builder,
                               tensor::InsertSliceOp insert,
                               ArrayRef<int64_t> at) {
  RankedTensorType type = insert.getSourceType();
  if (!type.hasStaticShape() || type.getNumElements() > maxRank)
    return nullptr;
  for (int64_t position : llvm::seq(type.getNumElements())) {
    SmallVector<int64_t> from =
        delinearize(position, computeStrides(type.getShape()));
    std::optional<SmallVector<int64_t>> place = locate(insert, from);
    if (!place)
      return nullptr;
    if (*place == at)
      return createExtract(builder, insert.getSource(), from);
  }
  return createExtract(builder, insert.getDest(), at);
}

/// An element in terms of those of the tensor's operands, or null.
static Value expandElement(OpResult tensor, ArrayRef<int64_t> at) {
  Operation *op = tensor.getOwner();
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  if (auto splat = dyn_cast<tensor::SplatOp>(op))
    return splat.getInput();
  if (auto concat = dyn_cast<tensor::ConcatOp>(op))
    return pickFromPieces(builder, concat, llvm::to_vector(at));
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
    return pickFromInsertion(builder, insert, at);
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    std::optional<SmallVector<int64_t>> place = locate(slice, at);
    return place ? createExtract(builder, slice.getSource(), *place) : nullptr;
  }
  if (isReshape(op)) {
    auto from = dyn_cast<RankedTensorType>(op->getOperand(0).getType());
    if (!from || !from.hasStaticShape() || from.getNumElements() == 0)
      return nullptr;
    int64_t position =
        linearize(at, computeStrides(getTensorType(tensor).getShape()));
    return createExtract(
        builder, op->getOperand(0),
        delinearize(position, computeStrides(from.getShape())));
  }
  auto nest = dyn_cast<linalg::LinalgOp>(op);
  if (!nest || !isPlainArithmetic(nest, tensor))
    return nullptr;
  IRMapping values;
  for (auto [argument, operand] :
       llvm::zip(nest.getBlock()->getArguments(), op->getOpOperands()))
    if (!argument.use_empty())
      values.map(
          argument,
          createExtract(builder, operand.get(),
                        nest.getMatchingIndexingMap(&operand).compose(at)));
  for (Operation &nested : nest.getBlock()->without_terminator())
    builder.clone(nested, values);
  return values.lookupOrDefault(
      nest.getBlock()->back().getOperand(tensor.getResultNumber()));
}

namespace {
class Unboxer {
public:
  /// A scalar that can stand for `extract` and is nearer its source, or null.
  Value look(tensor::ExtractOp extract);

private:
  std::map<std::pair<const void *, SmallVector<int64_t>>, Value> elements;
};
} // namespace

static Value fold(tensor::ExtractOp extract) {
  SmallVector<Value> folded;
  OpBuilder builder(extract);
  return succeeded(builder.tryFold(extract, folded)) && !folded.empty()
             ? folded.front()
             : nullptr;
}

Value Unboxer::look(tensor::ExtractOp extract) {
  RankedTensorType type = extract.getTensor().getType();
  std::optional<SmallVector<int64_t>> at =
      getConstantIntValues(getAsOpFoldResult(extract.getIndices()));
  // A tensor that lists sizes is no longer than a shape.
  if (!at || !type.hasStaticShape() || type.getNumElements() > maxRank)
    return nullptr;
  // The stand-in runs even where `extract` would not.
  auto isInside = [](int64_t i, int64_t size) { return 0 <= i && i < size; };
  if (!std::ranges::equal(*at, type.getShape(), isInside))
    return nullptr;
  if (Channel channel = getChannel(extract.getTensor()); channel && at->empty())
    unbox(channel);
  if (Value folded = fold(extract))
    return folded;
  auto tensor = dyn_cast<OpResult>(extract.getTensor());
  if (!tensor)
    return nullptr;
  auto [known, isNew] =
      elements.try_emplace({tensor.getAsOpaquePointer(), *at});
  return isNew ? known->second = expandElement(tensor, *at) : known->second;
}

void fuse::unboxControls(func::FuncOp function) {
  // An index is better off constant, wherever it is used.
  function.walk([](tensor::ExtractOp extract) {
    if (Value folded =
            extract.getType().isIntOrIndex() ? fold(extract) : nullptr)
      extract.replaceAllUsesWith(folded);
  });

  SetVector<Value> wanted;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto assertion = dyn_cast<cf::AssertOp>(op))
      wanted.insert(assertion.getArg());
    wanted.insert_range(getControls(op));
    wanted.insert_range(getShapeOperands(op));
    return isTensorWork(op) ? WalkResult::skip() : WalkResult::advance();
  });
  Unboxer unboxer;
  llvm::MapVector<Value, Value> replacements;
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < wanted.size(); ++i) {
    auto extract = wanted[i].getDefiningOp<tensor::ExtractOp>();
    if (!extract) {
      addSources(wanted[i], wanted);
    } else if (Value scalar = unboxer.look(extract)) {
      replacements[extract] = scalar;
      wanted.insert(scalar);
    }
  }
  // One element may stand for another, which has a stand-in of its own.
  for (auto [extract, scalar] : replacements) {
    while (Value next = replacements.lookup(scalar))
      scalar = next;
    Value(extract).replaceAllUsesWith(scalar);
  }
}
