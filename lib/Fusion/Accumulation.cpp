//===- Accumulation.cpp - How a linalg op arrives at a result -------------===//

#include "Accumulation.h"

#include "TensorOps.h"

using namespace mlir;
using namespace mlir::fuse;

Accumulation::Accumulation(OpResult result)
    : op(cast<linalg::LinalgOp>(result.getOwner())),
      slots{result.getResultNumber()} {
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
  for (size_t i = 0; i < slots.size(); ++i) {
    Slice slice(*op.getBlock(), getNext(slots[i]));
    for (unsigned slot : llvm::seq(op->getNumResults()))
      if (slice.inputs.contains(getCurrent(slot)) &&
          !llvm::is_contained(slots, slot))
        slots.push_back(slot);
  }
  for (auto [loop, extent] : llvm::enumerate(op.getStaticLoopRanges())) {
    AffineExpr dim = getAffineDimExpr(loop, op.getContext());
    if (extent != 1 && !llvm::all_of(slots, [&](unsigned slot) {
          return getMap(slot).getResultPosition(dim);
        }))
      freeLoops.push_back(loop);
  }
}

BlockArgument Accumulation::getCurrent(unsigned slot) const {
  unsigned position = op.getNumDpsInputs() + slot;
  return position < op.getBlock()->getNumArguments()
             ? op.getBlock()->getArgument(position)
             : BlockArgument();
}

Value Accumulation::getNext(unsigned slot) const {
  return op.getBlock()->getTerminator()->getOperand(slot);
}

AffineMap Accumulation::getMap(unsigned slot) const {
  return op.getIndexingMapMatchingResult(op->getResult(slot));
}

Value Accumulation::getInit(unsigned slot) const {
  return op.getDpsInits()[slot];
}

bool Accumulation::isRegular(unsigned slot) const {
  AffineMap map = getMap(slot);
  return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(llvm::zip_equal(map.getResults(),
                                      getTensorType(getInit(slot)).getShape()),
                      [&](auto pair) {
                        auto [result, size] = pair;
                        auto loop = dyn_cast<AffineDimExpr>(result);
                        return loop ? !llvm::is_contained(freeLoops,
                                                          loop.getPosition())
                                    : size == 1;
                      });
}

SetVector<Value> Accumulation::getSources() const {
  SetVector<Value> sources;
  for (unsigned slot : slots) {
    if (!freeLoops.empty() || !isRegular(slot))
      sources.insert(getInit(slot));
    for (Value input : Slice(*op.getBlock(), getNext(slot)).inputs)
      sources.insert(
          input.getParentBlock() == op.getBlock()
              ? op->getOperand(cast<BlockArgument>(input).getArgNumber())
              : input);
  }
  return sources;
}

LogicalResult Accumulation::verify() const {
  for (unsigned reader : slots) {
    Slice slice(*op.getBlock(), getNext(reader));
    for (unsigned slot : slots) {
      auto moves = [&](unsigned loop) {
        return getMap(slot).isFunctionOfDim(loop);
      };
      if (slot == reader || !slice.inputs.contains(getCurrent(slot)) ||
          (getMap(slot).isProjectedPermutation(/*allowZeroInResults=*/true) &&
           llvm::none_of(freeLoops, moves)))
        continue;
      InFlightDiagnostic error =
          emitError(op.getLoc())
          << "cannot compile '" << op->getName() << "': each element of result "
          << slots.front() << " depends on the running values of many "
          << "elements of result " << slot;
      error.attachNote() << "compute the two results with two ops";
      return error;
    }
  }
  return success();
}
