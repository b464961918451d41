//===- LoopSinking.cpp - A loop round kernels becomes one inside them -----===//
//
// If a loop holds only elementwise ops, each thread can run all of it for its
// own element. That takes one launch, and the host need not know how long the
// loop is. The loop is copied for each shape that it carries; in the copy, a
// tensor of that shape or of none is its element, and any other is zero.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "../TensorOps.h"
#include "Scalars.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace mlir::fuse;

static int64_t getRank(Value value) { return getTensorType(value).getRank(); }

namespace {
class Sinker {
public:
  explicit Sinker(Operation *loop) : loop(loop) {}

  /// Finds which tensors have one shape, and says whether the loop can sink.
  bool analyse();
  void rewrite();

private:
  /// The linalg op that is being made for one shape.
  struct Nest {
    /// Null for scalars and tensors with no dimensions.
    Value shape;
    Region body = {};
    SetVector<std::pair<Value, AffineMap>> inputs = {};
  };

  bool isOuter(Value value) const { return isDefinedOutside(value, loop); }
  bool accepts(Operation *op);
  bool accepts(linalg::LinalgOp op);
  bool keepsShape(const Channel &channel);
  /// A tensor from outside the loop with the shape of `value`, or null.
  Value getShape(Value value) const;
  bool belongsTo(const Nest &nest, Value value) const {
    return getRank(value) == 0 || getShape(value) == nest.shape;
  }

  Value getInput(Nest &nest, OpOperand &use);
  void scalarise(Nest &nest, Operation *op, Operation *copy);
  void emit(Value shape, ArrayRef<OpResult> results);

  Operation *loop;
  llvm::EquivalenceClasses<Value> alike;
  /// For the leader of each class that the loop carries, its initial value.
  DenseMap<Value, Value> inits;
};
} // namespace

//===----------------------------------------------------------------------===//
// Analysis
//===----------------------------------------------------------------------===//

bool Sinker::accepts(linalg::LinalgOp op) {
  if (!isTensorWork(op))
    return false;
  for (OpOperand &operand : op->getOpOperands()) {
    bool isAligned = op.getMatchingIndexingMap(&operand).isIdentity();
    if (isAligned)
      alike.unionSets(op->getResult(0), operand.get());
    else if (op.isDpsInit(&operand) ||
             (getRank(operand.get()) != 0 && !isOuter(operand.get())))
      return false;
  }
  for (Value result : op->getResults())
    alike.unionSets(op->getResult(0), result);
  return true;
}

bool Sinker::accepts(Operation *op) {
  if (auto nest = dyn_cast<linalg::LinalgOp>(op))
    return !isInsideTensorOp(op) && accepts(nest);
  if (auto extract = dyn_cast<tensor::ExtractOp>(op))
    return isOuter(extract.getTensor()) || extract.getIndices().empty();
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return dim.getConstantIndex().has_value();
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && isOnTensors(select)) {
    alike.unionSets(select, select.getTrueValue());
    alike.unionSets(select, select.getFalseValue());
    return getTensorType(select).hasStaticShape();
  }
  if (auto list = dyn_cast<tensor::FromElementsOp>(op))
    return getRank(list) == 0;
  return isScalarOp(op) ||
         isa<cf::AssertOp, linalg::IndexOp, linalg::YieldOp, scf::ConditionOp,
             scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, tensor::EmptyOp,
             tensor::SplatOp>(op);
}

/// A channel passes on a shape only if all its senders are known to have it.
bool Sinker::keepsShape(const Channel &channel) {
  Value first = channel.senders.front()->get();
  Value last = channel.senders.back()->get();
  Value receiver = channel.receivers.front();
  if (!fitsDevice(receiver.getType()))
    return false;
  if (!getTensorType(receiver).hasStaticShape() && first != last &&
      !alike.isEquivalent(last, isa<OpResult>(receiver) ? first : receiver))
    return false;
  for (Value other : channel.receivers)
    alike.unionSets(first, other);
  alike.unionSets(first, last);
  return true;
}

Value Sinker::getShape(Value value) const {
  return alike.contains(value) && getRank(value) != 0
             ? inits.lookup(alike.getLeaderValue(value))
             : nullptr;
}

bool Sinker::analyse() {
  auto holdsForAll = [&](auto test) {
    return !loop->walk([&](Operation *op) {
                  return WalkResult(success(test(op)));
                })
                .wasInterrupted();
  };
  // What an `scf.while` hands to its body comes before what it gets back.
  if (!holdsForAll([&](Operation *op) { return accepts(op); }) ||
      !holdsForAll([&](Operation *op) {
        return llvm::all_of(llvm::reverse(getChannels(op)),
                            [&](const Channel &c) { return keepsShape(c); });
      }))
    return false;
  for (Value init : loop->getOperands())
    if (alike.contains(init))
      inits[alike.getLeaderValue(init)] = init;

  // Each tensor must have its place in the copy for some result.
  DenseSet<Value> shapes;
  for (Value result : loop->getResults())
    shapes.insert(getShape(result));
  return holdsForAll([&](Operation *op) {
    return llvm::all_of(op->getResults(), [&](Value result) {
      return getRank(result) == 0 ||
             (getShape(result) && shapes.contains(getShape(result)));
    });
  });
}

//===----------------------------------------------------------------------===//
// Rewriting
//===----------------------------------------------------------------------===//

/// The element that `use` takes of a tensor from outside the loop.
Value Sinker::getInput(Nest &nest, OpOperand &use) {
  Value tensor = use.get();
  auto user = dyn_cast<linalg::LinalgOp>(use.getOwner());
  Block &body = nest.body.front();
  ImplicitLocOpBuilder builder(tensor.getLoc(), tensor.getContext());
  builder.setInsertionPointToStart(&body);
  if (!belongsTo(nest, user ? user->getResult(0) : tensor))
    return createZero(builder, tensor.getType());

  int64_t rank = nest.shape ? getRank(nest.shape) : 0;
  AffineMap own = user ? user.getMatchingIndexingMap(&use)
                       : builder.getMultiDimIdentityMap(getRank(tensor));
  // A user with no loops runs at every point of the nest.
  std::pair input(
      tensor, AffineMap::get(rank, 0, own.getResults(), builder.getContext()));
  if (nest.inputs.insert(input))
    body.addArgument(getElementTypeOrSelf(tensor), tensor.getLoc());
  return body.getArgument(llvm::find(nest.inputs, input) - nest.inputs.begin());
}

void Sinker::scalarise(Nest &nest, Operation *op, Operation *copy) {
  IRRewriter rewriter(copy);
  ImplicitLocOpBuilder builder(op->getLoc(), copy);
  if (isa<tensor::DimOp, tensor::ExtractOp>(op) && isOuter(op->getOperand(0)))
    return;
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return copy->setOperand(0, getShape(dim.getSource()));
  for (OpOperand &use : op->getOpOperands())
    if (isa<TensorType>(use.get().getType()) && isOuter(use.get()))
      copy->setOperand(use.getOperandNumber(), getInput(nest, use));

  bool isLinalg = isa<linalg::LinalgOp>(op);
  if (isa<tensor::EmptyOp>(op) ||
      (isLinalg && !belongsTo(nest, op->getResult(0)))) {
    rewriter.replaceOp(
        copy, llvm::map_to_vector(op->getResultTypes(), [&](Type type) {
          return createZero(builder, type);
        }));
  } else if (isLinalg) {
    Block &body = copy->getRegion(0).front();
    Operation *yield = &body.back();
    rewriter.inlineBlockBefore(
        &body, copy, copy->getOperands().take_front(body.getNumArguments()));
    rewriter.replaceOp(copy, yield->getOperands());
    rewriter.eraseOp(yield);
  } else if (isa<tensor::ExtractOp, tensor::FromElementsOp, tensor::SplatOp>(
                 op)) {
    rewriter.replaceOp(copy, copy->getOperand(0));
  }
}

void Sinker::emit(Value shape, ArrayRef<OpResult> results) {
  ImplicitLocOpBuilder builder(loop->getLoc(), loop);
  SmallVector<OpFoldResult> sizes;
  if (shape)
    sizes = tensor::getMixedSizes(builder, builder.getLoc(), shape);
  auto outputs = llvm::map_to_vector(results, [&](Value result) -> Value {
    return tensor::EmptyOp::create(builder, sizes,
                                   getElementTypeOrSelf(result));
  });

  Nest nest{shape};
  Block *body = builder.createBlock(&nest.body);
  IRMapping copies;
  Operation *copy = builder.clone(*loop, copies);
  auto retype = [](ValueRange values) {
    for (Value value : values)
      value.setType(getElementTypeOrSelf(value));
  };
  copy->walk([&](Block *block) { retype(block->getArguments()); });
  copy->walk([&](Operation *op) { retype(op->getResults()); });
  loop->walk([&](Operation *op) { scalarise(nest, op, copies.lookup(op)); });
  copy->walk([&](linalg::IndexOp index) { index->moveBefore(copy); });
  linalg::YieldOp::create(
      builder, llvm::map_to_vector(results, [&](OpResult result) -> Value {
        return copy->getResult(result.getResultNumber());
      }));
  for (Value result : results)
    body->addArgument(getElementTypeOrSelf(result), result.getLoc());

  auto maps = llvm::to_vector(llvm::make_second_range(nest.inputs));
  maps.append(results.size(), builder.getMultiDimIdentityMap(sizes.size()));
  builder.setInsertionPoint(loop);
  auto generic = linalg::GenericOp::create(
      builder, TypeRange(ValueRange(outputs)),
      llvm::to_vector(llvm::make_first_range(nest.inputs)), outputs, maps,
      SmallVector<utils::IteratorType>(sizes.size(),
                                       utils::IteratorType::parallel));
  generic.getRegion().takeBody(nest.body);
  for (auto [old, made] : llvm::zip_equal(results, generic.getResults())) {
    Value result = made;
    // Tensors of one shape may differ in which sizes their types state.
    if (!isa<TensorType>(old.getType()))
      result = tensor::ExtractOp::create(builder, made, ValueRange());
    else if (old.getType() != made.getType())
      result = tensor::CastOp::create(builder, old.getType(), made);
    Value(old).replaceAllUsesWith(result);
  }
}

void Sinker::rewrite() {
  llvm::MapVector<Value, SmallVector<OpResult>> byShape;
  for (OpResult result : loop->getResults())
    byShape[getShape(result)].push_back(result);
  for (auto &[shape, results] : byShape)
    emit(shape, results);
  loop->erase();
}

/// Constants and reshapes cost nothing outside, and can then be inputs.
static void hoistFreeOps(Operation *loop) {
  moveLoopInvariantCode(
      llvm::to_vector(llvm::make_pointer_range(loop->getRegions())),
      [&](Value value, Region *) { return isDefinedOutside(value, loop); },
      [](Operation *op, Region *) {
        return isa<arith::ConstantOp>(op) ||
               (isReshape(op) && isTensorWork(op) &&
                getTensorType(op->getOperand(0)).hasStaticShape());
      },
      [&](Operation *op, Region *) { op->moveBefore(loop); });
}

LogicalResult fuse::sinkLoop(Operation *loop) {
  hoistFreeOps(loop);
  Sinker sinker(loop);
  if (loop->getNumResults() == 0 || !sinker.analyse())
    return failure();
  sinker.rewrite();
  return success();
}
