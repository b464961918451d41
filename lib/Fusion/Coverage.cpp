//===- Coverage.cpp - Assertions that no result would reach ---------------===//

#include "Coverage.h"

#include "Accumulation.h"
#include "TensorOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fuse;

static uint32_t getAllDims(Value value) {
  return llvm::maskTrailingOnes<uint32_t>(getTensorType(value).getRank());
}

static uint32_t getDims(ArrayRef<int64_t> list) {
  uint32_t dims = 0;
  for (int64_t dim : list)
    dims |= 1U << dim;
  return dims;
}

void Coverage::addWhole(Value value) { add(value, getAllDims(value)); }

void Coverage::add(Value value, Dims dims) {
  for (auto [dim, size] : llvm::enumerate(getTensorType(value).getShape()))
    dims |= Dims(size == 1) << dim;
  // Two readers' dimensions do not add up: a row and a column are no matrix.
  Dims &known = covered[value];
  if (llvm::popcount(dims) > llvm::popcount(known))
    known = dims;
}

/// The loops that are covered if `dims` of `result` are.
static llvm::SmallBitVector getLoops(linalg::LinalgOp op, OpResult result,
                                     uint32_t dims) {
  llvm::SmallBitVector loops(op.getNumLoops(), true);
  for (auto [dim, expr] :
       llvm::enumerate(op.getIndexingMapMatchingResult(result).getResults()))
    for (unsigned loop : llvm::seq(op.getNumLoops()))
      if (!(dims >> dim & 1) && expr.isFunctionOfDim(loop))
        loops.reset(loop);
  return loops;
}

void Coverage::visit(linalg::LinalgOp op, OpResult result, Dims dims) {
  llvm::SmallBitVector loops = getLoops(op, result, dims);
  Slice slice(*op.getBlock(),
              Accumulation(result).getNext(result.getResultNumber()));
  for (auto [argument, operand] :
       llvm::zip(op.getBlock()->getArguments(), op->getOpOperands())) {
    if (!slice.inputs.contains(argument))
      continue;
    Dims read = 0;
    llvm::SmallBitVector unused = loops;
    for (auto [dim, expr] :
         llvm::enumerate(op.getMatchingIndexingMap(&operand).getResults())) {
      auto loop = dyn_cast<AffineDimExpr>(expr);
      if (loop && unused.test(loop.getPosition())) {
        unused.reset(loop.getPosition());
        read |= 1U << dim;
      }
    }
    add(operand.get(), read);
  }
}

/// Whether `op` pads by a negative amount.
static bool crops(Operation *op) {
  auto isNegative = [](OpFoldResult amount) {
    return getConstantIntValue(amount).value_or(0) < 0;
  };
  auto pad = dyn_cast<tensor::PadOp>(op);
  return pad && (llvm::any_of(pad.getMixedLowPad(), isNegative) ||
                 llvm::any_of(pad.getMixedHighPad(), isNegative));
}

void Coverage::visit(OpResult result) {
  auto found = covered.find(result);
  if (found == covered.end())
    return;
  Dims dims = found->second;
  bool isWhole = dims == getAllDims(result);
  TypeSwitch<Operation *>(result.getOwner())
      .Case([&](linalg::LinalgOp op) { visit(op, result, dims); })
      .Case([&](tensor::CastOp cast) { add(cast.getSource(), dims); })
      .Case([&](tensor::CollapseShapeOp collapse) {
        Dims read = 0;
        for (auto [dim, group] :
             llvm::enumerate(collapse.getReassociationIndices()))
          read |= dims >> dim & 1 ? getDims(group) : 0;
        add(collapse.getSrc(), read);
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        Dims read = 0;
        for (auto [dim, group] :
             llvm::enumerate(expand.getReassociationIndices()))
          read |= Dims((getDims(group) & ~dims) == 0) << dim;
        add(expand.getSrc(), read);
      })
      .Case([&](tensor::ExtractSliceOp slice) {
        IndexList part = sizes.getShape(slice);
        llvm::SmallBitVector dropped = slice.getDroppedDims();
        Dims read = 0;
        unsigned kept = 0;
        for (auto [dim, size] :
             llvm::enumerate(sizes.getShape(slice.getSource()))) {
          if (dropped[dim])
            continue;
          read |= Dims((dims >> kept & 1) && part[kept] == size) << dim;
          ++kept;
        }
        add(slice.getSource(), read);
      })
      .Case<tensor::ConcatOp, tensor::InsertSliceOp, tensor::PadOp,
            tensor::ReshapeOp>([&](Operation *op) {
        if (isWhole && !crops(op))
          for (Value source : op->getOperands().take_front(
                   isa<tensor::ConcatOp>(op) ? op->getNumOperands() : 1))
            addWhole(source);
      });
}

bool Coverage::reachesAssertions(Operation *op) const {
  auto nest = dyn_cast<linalg::LinalgOp>(op);
  if (!nest)
    return !op->walk([](cf::AssertOp) {
                return WalkResult::interrupt();
              }).wasInterrupted() ||
           covered.lookup(op->getResult(0)) == getAllDims(op->getResult(0));
  if (isMemoryEffectFree(op))
    return true;

  // The loops along which the assertions can change their minds.
  llvm::SmallBitVector needed(nest.getNumLoops());
  Slice slice(*nest.getBlock(), {});
  for (Operation *nested : slice.ops)
    nested->walk([&](linalg::IndexOp index) { needed.set(index.getDim()); });
  for (auto [argument, map] : llvm::zip(nest.getBlock()->getArguments(),
                                        nest.getIndexingMapsArray())) {
    if (!slice.inputs.contains(argument))
      continue;
    for (unsigned loop : llvm::seq(nest.getNumLoops()))
      if (map.isFunctionOfDim(loop))
        needed.set(loop);
  }
  return llvm::any_of(op->getResults(), [&](OpResult result) {
    auto found = covered.find(result);
    return found != covered.end() &&
           !needed.test(getLoops(nest, result, found->second));
  });
}
