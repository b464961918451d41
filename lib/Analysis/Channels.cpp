//===- Channels.cpp - The values that branches and loops hand on ----------===//

#include "fuse-mlir/Analysis/Channels.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// The channel that leads to a result of `op`.
static Channel getExit(Operation *op, unsigned index) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {{&branch.thenYield()->getOpOperand(index),
             &branch.elseYield()->getOpOperand(index)},
            {op->getResult(index)}};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {{&loop.getInitArgsMutable()[index],
             &loop.getBody()->back().getOpOperand(index)},
            {loop.getRegionIterArg(index), op->getResult(index)}};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {{&loop.getConditionOp().getArgsMutable()[index]},
            {loop.getAfterArguments()[index], op->getResult(index)}};
  return {};
}

/// The channel that leads to an argument of the loop's condition.
static Channel getEntrance(scf::WhileOp loop, unsigned index) {
  return {{&loop->getOpOperand(index), &loop.getYieldOp()->getOpOperand(index)},
          {loop.getBeforeArguments()[index]}};
}

SmallVector<Channel> fuse::getChannels(Operation *op) {
  SmallVector<Channel> channels;
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    for (unsigned index : llvm::seq(op->getNumOperands()))
      channels.push_back(getEntrance(loop, index));
  for (unsigned index : llvm::seq(op->getNumResults()))
    if (Channel channel = getExit(op, index))
      channels.push_back(channel);
  return channels;
}

Channel fuse::getChannel(Value receiver) {
  if (auto result = dyn_cast<OpResult>(receiver))
    return getExit(result.getOwner(), result.getResultNumber());
  Operation *op = receiver.getParentBlock()->getParentOp();
  unsigned index = cast<BlockArgument>(receiver).getArgNumber();
  if (auto loop = dyn_cast<scf::WhileOp>(op);
      loop && receiver.getParentBlock() == loop.getBeforeBody())
    return getEntrance(loop, index);
  if (isa<scf::ForOp>(op))
    return index == 0 ? Channel() : getExit(op, index - 1);
  return getExit(op, index);
}

Channel fuse::getChannel(OpOperand &sender) {
  Operation *op = sender.getOwner();
  unsigned index = sender.getOperandNumber();
  unsigned controls = 0;
  if (auto loop = dyn_cast<scf::ForOp>(op))
    controls = loop.getNumControlOperands();
  else if (isa<scf::ConditionOp>(op))
    return index == 0 ? Channel() : getExit(op->getParentOp(), index - 1);
  else if (isa<scf::YieldOp>(op))
    op = op->getParentOp();
  else if (!isa<scf::WhileOp>(op))
    return {};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return getEntrance(loop, index);
  return index < controls ? Channel() : getExit(op, index - controls);
}

SmallVector<Value, 3> fuse::getControls(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.getCondition()};
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getCondition()};
  return {};
}

Operation *fuse::addCarriedValue(Operation *loop, Value init) {
  OperationState state(loop->getLoc(), loop->getName(), loop->getOperands(),
                       loop->getResultTypes(), loop->getAttrs());
  state.addOperands(init);
  state.addTypes(init.getType());
  for (Region &region : loop->getRegions()) {
    Operation &terminator = region.front().back();
    terminator.insertOperands(
        terminator.getNumOperands(),
        region.addArgument(init.getType(), init.getLoc()));
    state.addRegion()->takeBody(region);
  }
  Operation *longer = OpBuilder(loop).create(state);
  loop->replaceAllUsesWith(longer->getResults().drop_back());
  loop->erase();
  return longer;
}
