//===- Predication.cpp - Control flow that depends on data ----------------===//
//
// The host enqueues a call's launches without waiting for any, so it cannot
// branch on what they compute. Instead it launches all that might be needed:
// both sides of a branch, and as many iterations as a loop can have. Work that
// is not *active* is made harmless, and a select then drops its results.
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "../TensorOps.h"
#include "Guards.h"
#include "Scalars.h"
#include "TripLimit.h"
#include "fuse-mlir/Analysis/Channels.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// A select that the device makes, for tensors as for scalars.
static Value choose(ImplicitLocOpBuilder &builder, Value condition, Value a,
                    Value b) {
  if (a == b)
    return a;
  if (!isa<TensorType>(a.getType()))
    return arith::SelectOp::create(builder, condition, a, b);
  auto select = [&](OpBuilder &inner, Location loc, ValueRange elements) {
    linalg::YieldOp::create(
        inner, loc,
        Value(arith::SelectOp::create(inner, loc, condition, elements[0],
                                      elements[1])));
  };
  return linalg::MapOp::create(builder, ValueRange{a, b}, a, select)
      ->getResult(0);
}

static InFlightDiagnostic refuse(Operation *op) {
  return emitError(op->getLoc())
         << "cannot compile '" << op->getName() << "': it depends on data";
}

static LogicalResult verifyGuardable(Operation *control) {
  Operation *culprit = findUnguardable(control);
  if (!culprit)
    return success();
  InFlightDiagnostic error = refuse(control);
  error.attachNote(culprit->getLoc())
      << "the host cannot read device memory, so it would have to run this '"
      << culprit->getName() << "' whatever the data says";
  return error;
}

static LogicalResult refuseEndlessLoop(Operation *loop) {
  InFlightDiagnostic error = refuse(loop);
  error.attachNote()
      << "the host enqueues all iterations before the first has run, so it "
         "needs a limit on them: "
      << (isa<scf::ForOp>(loop)
              ? "start and step by host values, and end at an 'arith.minsi' "
                "with one"
              : "'and' the condition with a test of a counter, and hand the "
                "loop's arguments on unchanged");
  error.attachNote() << "a loop of only elementwise ops needs no limit";
  return error;
}

//===----------------------------------------------------------------------===//
// Branches and loops
//===----------------------------------------------------------------------===//

static LogicalResult predicate(scf::IfOp branch) {
  ImplicitLocOpBuilder builder(branch.getLoc(), branch);
  Value condition = branch.getCondition();
  guardBranch(*branch.thenBlock(), condition);
  if (Block *otherwise = branch.elseBlock())
    guardBranch(*otherwise,
                arith::XOrIOp::create(builder, condition, createTrue(builder)));
  for (Region &region : branch->getRegions())
    for (Block &arm : region)
      branch->getBlock()->getOperations().splice(
          branch->getIterator(), arm.getOperations(), arm.begin(),
          arm.back().getIterator());
  for (Channel &channel : getChannels(branch))
    channel.receivers.front().replaceAllUsesWith(
        choose(builder, condition, channel.senders[0]->get(),
               channel.senders[1]->get()));
  branch.erase();
  return success();
}

/// Has the iterations that are not `active` hand on what they were given.
/// `slots` has the place, among what the body yields, of each result.
static void freeze(Operation *loop, ArrayRef<unsigned> slots, Value active) {
  Block &body = loop->getRegions().back().front();
  Operation *yield = body.getTerminator();
  ImplicitLocOpBuilder builder(loop->getLoc(), yield);
  SmallVector<Value> given(
      body.getArguments().take_back(loop->getNumResults()));
  SmallVector<Value> next = yield->getOperands();
  SmallVector<Value> inits = loop->getOperands().take_back(next.size());
  auto isHosts = llvm::map_to_vector(given, [](Value value) {
    return !isa<TensorType>(value.getType()) && !isOnDevice(value);
  });
  for (auto [result, slot] : llvm::enumerate(slots)) {
    if (!isHosts[result]) {
      yield->setOperand(slot,
                        choose(builder, active, next[slot], given[result]));
    } else if (!loop->getResult(result).use_empty()) {
      // The host's counters run on, so the device keeps its own for the result.
      loop = addCarriedValue(loop, inits[slot]);
      yield->getOpOperands().back().set(
          choose(builder, active, next[slot], body.getArguments().back()));
      loop->getResult(result).replaceAllUsesWith(loop->getResults().back());
    }
  }
}

static LogicalResult predicate(scf::ForOp loop) {
  Value limit = createTripLimit(loop);
  if (!limit)
    return refuseEndlessLoop(loop);
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(loop.getLoc(), loop.getBody());
  Value active =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt,
                            loop.getInductionVar(), loop.getUpperBound());
  loop.setUpperBound(limit);
  guardBranch(*loop.getBody(), active);
  freeze(loop, llvm::to_vector(llvm::seq(loop.getNumResults())), active);
  return success();
}

static LogicalResult predicate(scf::WhileOp loop) {
  scf::ConditionOp condition = loop.getConditionOp();
  SmallVector<unsigned> slots;
  for (Value value : condition.getArgs())
    if (auto argument = dyn_cast<BlockArgument>(value);
        argument && argument.getOwner() == loop.getBeforeBody())
      slots.push_back(argument.getArgNumber());
  Value mayGoOn = createTripLimit(loop);
  if (!mayGoOn || slots.size() != loop.getNumResults())
    return refuseEndlessLoop(loop);

  // One more carried value says whether all tests so far have passed.
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  loop = cast<scf::WhileOp>(addCarriedValue(loop, createTrue(builder)));
  Value wasActive = loop.getBeforeArguments().back();
  Value active = loop.getAfterArguments().back();
  builder.setInsertionPoint(condition);
  condition->getOpOperands().back().set(
      createBoth(builder, wasActive, condition.getCondition()));
  condition.getConditionMutable().assign(mayGoOn);
  guardBranch(*loop.getBeforeBody(), wasActive);
  guardBranch(*loop.getAfterBody(), active);
  freeze(loop, slots, active);
  return success();
}

/// The host can run a loop that it controls, but one launch is better than
/// many. Each result repeats the loop, and the host may need its scalars.
static bool gainsFromSinking(Operation *loop) {
  auto used = llvm::filter_to_vector(
      loop->getResults(), [](Value result) { return !result.use_empty(); });
  return used.size() <= 2 && isMemoryEffectFree(loop) &&
         llvm::all_of(used, [](Value result) {
           return isa<TensorType>(result.getType()) || isOnDevice(result);
         });
}

static LogicalResult predicate(Block &block);

static LogicalResult predicate(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && isOnTensors(op) && isOnDevice(select.getCondition())) {
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    select.replaceAllUsesWith(choose(builder, select.getCondition(),
                                     select.getTrueValue(),
                                     select.getFalseValue()));
    select.erase();
    return success();
  }
  if (!isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op) || isScalarWork(op))
    return success();
  if (!isa<scf::IfOp>(op) &&
      (isControlledByDevice(op) || gainsFromSinking(op)) &&
      succeeded(sinkLoop(op)))
    return success();

  for (Region &region : op->getRegions())
    if (!region.empty() && failed(predicate(region.front())))
      return failure();
  if (!isControlledByDevice(op))
    return success();
  if (failed(verifyGuardable(op)))
    return failure();
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<scf::ForOp, scf::IfOp, scf::WhileOp>(
          [](auto control) { return predicate(control); });
}

static LogicalResult predicate(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block))
    if (failed(predicate(&op)))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Assertions
//===----------------------------------------------------------------------===//

/// Moves `assertion` into the body of a linalg op, and so into a kernel.
static void moveToDevice(cf::AssertOp assertion) {
  ImplicitLocOpBuilder builder(assertion.getLoc(), assertion);
  Value holds = assertion.getArg();
  Value output =
      tensor::EmptyOp::create(builder, getTensorType(holds), ValueRange());
  linalg::MapOp::create(builder, ValueRange(), output,
                        [&](OpBuilder &inner, Location loc, ValueRange) {
                          inner.clone(*assertion);
                          linalg::YieldOp::create(inner, loc, holds);
                        });
  assertion.erase();
}

/// A failed assertion on the device stops no launch, so it guards what follows.
static void moveAssertionsToDevice(Block &block) {
  Value isFine;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
      for (Region &region : op.getRegions())
        llvm::for_each(region, moveAssertionsToDevice);
    auto assertion = dyn_cast<cf::AssertOp>(op);
    if (assertion && isOnDevice(assertion.getArg())) {
      ImplicitLocOpBuilder builder(op.getLoc(), &op);
      isFine = isFine ? createBoth(builder, isFine, assertion.getArg())
                      : assertion.getArg();
      moveToDevice(assertion);
    } else if (isFine) {
      guardDeviceWork(&op, isFine);
    }
  }
}

LogicalResult fuse::predicateControlFlow(func::FuncOp function) {
  if (failed(predicate(function.front())))
    return failure();
  moveAssertionsToDevice(function.front());
  return success();
}
