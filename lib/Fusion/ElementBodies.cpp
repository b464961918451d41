//===- ElementBodies.cpp - Elements of linalg ops and other bodies --------===//
//
// Any linalg op can be computed one element at a time, by running just the
// iterations that update that element, in order. Usually there is only one.
//
//===----------------------------------------------------------------------===//

#include "ElementBuilder.h"

#include "TensorOps.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

/// Keeps index arithmetic symbolic while it is affine, so that a read at
/// computed indices is a gather only if it has to be.
void ElementBuilder::follow(Operation *op) {
  auto isSize = [&](Value value) {
    return exprs.contains(value) && isUniform(exprs[value]);
  };
  bool scales = op->getNumOperands() == 2 &&
                !isa<arith::AddIOp, arith::SubIOp, affine::AffineApplyOp>(op);
  if (scales && !isSize(op->getOperand(1)) &&
      !(isa<arith::MulIOp>(op) && isSize(op->getOperand(0))))
    return;
  if (IndexExpr expr = interpretIndexOp(algebra, op, [&](Value operand) {
        IndexExpr known = exprs.lookup(operand);
        return known && !hasData(known) ? known : IndexExpr();
      }))
    exprs[op->getResult(0)] = expr;
}

Value ElementBuilder::lookup(Value value, IRMapping &values) {
  Value known = values.lookupOrNull(value);
  return known ? known : get(value, {});
}

/// torch-mlir broadcasts a dynamic size `n` by reading at `n == 1 ? 0 : i`.
IndexExpr ElementBuilder::followBroadcast(Operation &op,
                                          ArrayRef<IndexExpr> loops,
                                          IRMapping &values) {
  auto select = dyn_cast<arith::SelectOp>(op);
  if (!select)
    return {};
  auto isOne = select.getCondition().getDefiningOp<arith::CmpIOp>();
  auto index = select.getFalseValue().getDefiningOp<linalg::IndexOp>();
  if (!isOne || !index || isOne.getPredicate() != arith::CmpIPredicate::eq ||
      !isOneInteger(isOne.getRhs()) || !isZeroInteger(select.getTrueValue()))
    return {};
  IndexExpr size = exprs.lookup(lookup(isOne.getLhs(), values));
  if (!size || !isUniform(size))
    return {};
  auto nest = index->getParentOfType<linalg::LinalgOp>();
  if (size == kernel.getLoopExtents(nest)[index.getDim()])
    return loops[index.getDim()];
  // Only a read shows that the size is not 0.
  for (OpOperand &use : select->getUses()) {
    auto read = dyn_cast<tensor::ExtractOp>(use.getOwner());
    if (read && read->getBlock() == select->getBlock() && !size.is(0) &&
        kernel.getShape(read.getTensor())[use.getOperandNumber() - 1] == size)
      return loops[index.getDim()] * algebra.constant(1).mod(size);
  }
  return {};
}

void ElementBuilder::emit(Operation &op, ArrayRef<IndexExpr> loops,
                          IRMapping &values) {
  if (auto index = dyn_cast<linalg::IndexOp>(op))
    return values.map(index.getResult(), materialize(loops[index.getDim()]));
  if (IndexExpr coordinate = followBroadcast(op, loops, values))
    return values.map(op.getResult(0), materialize(coordinate));
  if (auto dim = dyn_cast<tensor::DimOp>(op))
    return values.map(
        dim.getResult(),
        materialize(kernel.getShape(dim.getSource())[*dim.getConstantIndex()]));
  if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    auto at = llvm::map_to_vector(extract.getIndices(), [&](Value index) {
      return getCoordinate(lookup(index, values));
    });
    return values.map(extract.getResult(), get(extract.getTensor(), at));
  }

  // Not `values`: what is looked up in a branch is not there after it.
  IRMapping operands;
  for (Value operand : op.getOperands())
    operands.map(operand, lookup(operand, values));
  Operation *copy = builder.cloneWithoutRegions(op, operands);
  values.map(op.getResults(), copy->getResults());
  follow(copy);
  OpBuilder::InsertionGuard resume(builder);
  for (auto [from, to] : llvm::zip_equal(op.getRegions(), copy->getRegions())) {
    for (Block &body : from) {
      Block *copied = builder.createBlock(&to);
      for (BlockArgument argument : body.getArguments())
        values.map(argument,
                   copied->addArgument(argument.getType(), argument.getLoc()));
      for (Operation &nested : body)
        emit(nested, loops, values);
    }
  }
}

Value ElementBuilder::evaluateAt(Region &region, ArrayRef<IndexExpr> at) {
  Block &body = region.front();
  Value result = body.getTerminator()->getOperand(0);
  IRMapping values;
  for (auto [argument, coordinate] : llvm::zip_equal(body.getArguments(), at))
    values.map(argument, materialize(coordinate));
  for (Operation *op : Slice(body, result).ops)
    emit(*op, {}, values);
  return lookup(result, values);
}

SmallVector<Value> ElementBuilder::evaluate(linalg::LinalgOp op,
                                            ArrayRef<IndexExpr> loops,
                                            ValueRange roots,
                                            IRMapping values) {
  Slice slice(*op.getBlock(), roots);
  for (auto [argument, operand] :
       llvm::zip(op.getBlock()->getArguments(), op->getOpOperands()))
    if (slice.inputs.contains(argument) && !values.contains(argument))
      values.map(
          argument,
          get(operand.get(),
              applyMap(algebra, op.getMatchingIndexingMap(&operand), loops)));
  for (Operation *nested : slice.ops)
    emit(*nested, loops, values);
  return llvm::map_to_vector(roots,
                             [&](Value root) { return lookup(root, values); });
}

IndexList ElementBuilder::bindLoops(const Accumulation &accumulation,
                                    ArrayRef<IndexExpr> at,
                                    ArrayRef<IndexExpr> freeLoops) {
  IndexList loops(accumulation.op.getNumLoops(), algebra.constant(0));
  AffineMap map = accumulation.getMap(accumulation.slots.front());
  for (auto [result, coordinate] : llvm::zip_equal(map.getResults(), at))
    if (auto loop = dyn_cast<AffineDimExpr>(result))
      loops[loop.getPosition()] = coordinate;
  for (auto [loop, coordinate] :
       llvm::zip_equal(accumulation.freeLoops, freeLoops))
    loops[loop] = coordinate;
  return loops;
}

/// Runs the free loops that are not yet in `freeLoops`. `current` has each
/// slot's running value, or is empty if there are no loops to carry them.
SmallVector<Value> ElementBuilder::iterate(const Accumulation &accumulation,
                                           ArrayRef<IndexExpr> at,
                                           IndexList freeLoops,
                                           ValueRange current) {
  linalg::LinalgOp op = accumulation.op;
  if (freeLoops.size() < accumulation.freeLoops.size()) {
    IndexExpr extent =
        kernel.getLoopExtents(op)[accumulation.freeLoops[freeLoops.size()]];
    Value zero = materialize(algebra.constant(0));
    Value one = materialize(algebra.constant(1));
    auto loop =
        scf::ForOp::create(builder, zero, materialize(extent), one, current);
    OpBuilder::InsertionGuard resume(builder);
    builder.setInsertionPointToEnd(loop.getBody());
    freeLoops.push_back(getCoordinate(loop.getInductionVar()));
    scf::YieldOp::create(builder, iterate(accumulation, at, freeLoops,
                                          loop.getRegionIterArgs()));
    return loop.getResults();
  }

  IndexList loops = bindLoops(accumulation, at, freeLoops);
  IRMapping values;
  for (auto [slot, value] : llvm::zip(accumulation.slots, current))
    if (BlockArgument argument = accumulation.getCurrent(slot))
      values.map(argument, value);
  auto getNext = [&](unsigned slot) {
    return evaluate(op, loops, accumulation.getNext(slot), values).front();
  };

  unsigned own = accumulation.slots.front();
  Guard isUpdated;
  if (!accumulation.isRegular(own))
    for (auto [updated, coordinate] : llvm::zip_equal(
             applyMap(algebra, accumulation.getMap(own), loops), at))
      isUpdated.requireEqual(updated, coordinate);
  SmallVector<Value> next = {branch(
      isUpdated, accumulation.getNext(own).getType(),
      [&] { return getNext(own); },
      [&] {
        return current.empty() ? get(accumulation.getInit(own), at)
                               : current[0];
      })};
  if (!current.empty())
    for (unsigned slot : llvm::drop_begin(accumulation.slots))
      next.push_back(getNext(slot));
  return next;
}

Value ElementBuilder::computeLinalg(OpResult value, ArrayRef<IndexExpr> at) {
  Accumulation accumulation(value);
  SmallVector<Value> inits;
  if (!accumulation.freeLoops.empty()) {
    IndexList first = bindLoops(
        accumulation, at,
        IndexList(accumulation.freeLoops.size(), algebra.constant(0)));
    for (unsigned slot : accumulation.slots)
      inits.push_back(get(
          accumulation.getInit(slot),
          inits.empty() ? IndexList(at)
                        : applyMap(algebra, accumulation.getMap(slot), first)));
  }
  return iterate(accumulation, at, {}, inits).front();
}
