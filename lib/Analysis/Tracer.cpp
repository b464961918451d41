//===- Tracer.cpp - Tracing roots and the scalar code of blocks -----------===//
//
// Index values are followed symbolically for as long as possible, and become
// nodes only where they are used as data. Branches become masks and selects.
//
//===----------------------------------------------------------------------===//

#include "Tracer.h"

#include "fuse-mlir/Analysis/AccessChecks.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::fuse;

Trace::Trace(KernelModel &model, const Walk &walk)
    : model(model), walk(walk),
      indexType(
          IntegerType::get(model.getKernel().getContext(), walk.indexBits)),
      loc(model.getKernel().getLoc()) {
  IndexAlgebra &algebra = model.getAlgebra();
  for (auto [size, factor] : walk.multiples)
    assumptions.equate(algebra.atom(size),
                       model.getQuotient(size, factor) * factor);
  for (const IndexAtom *stride : walk.unitStrides)
    assumptions.equate(algebra.atom(stride), algebra.constant(1));
  chunk = algebra.coordinate(
      IndexAlgebra::ChunkTag,
      algebra.constant(walk.productChunks ? walk.productChunks : maxChunks));
  chunkCount = algebra.coordinate(IndexAlgebra::ChunkCountTag,
                                  algebra.constant(maxChunks + 1));
  batch = walk.batchExtent ? algebra.coordinate(IndexAlgebra::BatchTag,
                                                assume(walk.batchExtent))
                           : algebra.constant(0);
  if (!batch.is(0))
    symbolNodes[batch.getAtom()] = add(traced::Batch{}, indexType, {});
  symbolNodes[chunk.getAtom()] = add(traced::Chunk{}, indexType, {});
  symbolNodes[chunkCount.getAtom()] = add(traced::ChunkCount{}, indexType, {});
  getAxis(TraceAxis::Role::Outer, 0, assume(walk.outerExtent));
  Tracer(*this).traceRoots();
  findLiveNodes();
  orderUpdates();
}

//===----------------------------------------------------------------------===//
// Roots
//===----------------------------------------------------------------------===//

IndexExpr Tracer::getExtent(Operation *step, ArrayRef<unsigned> dims) {
  IndexExpr product = algebra.constant(1);
  for (unsigned dim : dims)
    product = product * model.getExtents(step)[dim];
  return trace.assume(product);
}

void Tracer::place(IndexList &point, Operation *step, ArrayRef<unsigned> dims,
                   IndexExpr position) {
  auto shape = llvm::map_to_vector(
      dims, [&](unsigned dim) { return getExtent(step, dim); });
  for (auto [dim, coordinate] :
       llvm::zip_equal(dims, algebra.delinearize(position, shape)))
    point[dim] = coordinate;
}

void Tracer::place(IndexList &point, Operation *step, ArrayRef<unsigned> dims,
                   const TraceAxis &axis) {
  // The algebra cannot see that a shifted column stays within its piece.
  ArrayRef<unsigned> columns;
  if (axis.piece && !axis.piece.is(0))
    columns = findFastest(step, dims, trace.walk.pieces->length);
  if (columns.empty())
    return place(point, step, dims, axis.position);
  place(point, step, dims.drop_back(columns.size()), axis.piece);
  place(point, step, columns,
        axis.position - axis.piece * trace.walk.pieces->length);
}

ArrayRef<unsigned> Tracer::findFastest(Operation *step, ArrayRef<unsigned> dims,
                                       IndexExpr extent) {
  while (!dims.empty() && getExtent(step, dims) != extent)
    dims = dims.drop_front();
  return dims;
}

void Tracer::traceRoots() {
  if (trace.walk.factor)
    traceFactor(*trace.walk.factor);
  for (const Root &root : trace.walk.roots) {
    if (trace.walk.stack) {
      traceStack(root, trace.getOuterAxis());
      if (const TraceAxis *tail = trace.getOuterAxis().edges)
        traceStack(root, *tail);
      continue;
    }
    IndexList point = placeRoot(root);
    traceRoot(root, point);
    if (const TraceAxis *tail = trace.getOuterAxis().edges) {
      place(point, root.block, root.outer, *tail);
      traceRoot(root, point);
    }
    if (!trace.walk.rowStart || root.inner.empty())
      continue;
    if (const TraceAxis *edges = getInnerAxis(root).edges) {
      place(point, root.block, root.inner, *edges);
      traceRoot(root, point);
    }
  }
  selectPhase();
}

void Tracer::traceStack(const Root &root, const TraceAxis &axis) {
  auto [place, height] = *trace.walk.stack;
  auto shape = llvm::map_to_vector(
      root.outer, [&](unsigned dim) { return getExtent(root.block, dim); });
  shape[place] = shape[place].floorDiv(height);
  IndexList point(shape.size());
  for (auto [dim, coordinate] :
       llvm::zip_equal(root.outer, algebra.delinearize(axis.position, shape)))
    point[dim] = coordinate;
  IndexExpr &row = point[root.outer[place]];
  IndexExpr first = row * height;
  for (int64_t level : llvm::seq(height)) {
    row = first + level;
    traceRoot(root, point);
  }
}

const TraceAxis &Tracer::getInnerAxis(const Root &root) {
  return trace.getAxis(trace.walk.sweep == Sweep::Grid ? TraceAxis::Role::Grid
                                                       : TraceAxis::Role::Tile,
                       1, getExtent(root.block, root.inner));
}

IndexList Tracer::placeRoot(const Root &root) {
  IndexList point(model.getExtents(root.block).size());
  if (trace.walk.sweep == Sweep::Probe) {
    for (unsigned dim : llvm::seq<unsigned>(point.size()))
      point[dim] = trace
                       .getAxis(TraceAxis::Role::Grid, dim + 1,
                                getExtent(root.block, dim))
                       .position;
    return point;
  }
  place(point, root.block, root.batch, trace.batch);
  if (trace.walk.strips)
    placeInStrips(point, root.block, root.outer,
                  /*isShifted=*/!root.inner.empty());
  else
    place(point, root.block, root.outer, trace.getOuterAxis());
  if (!root.inner.empty())
    place(point, root.block, root.inner, getInnerAxis(root));
  return point;
}

void Tracer::traceRoot(const Root &root, const IndexList &point) {
  BlockOp block = root.block;

  // What every chunk of the grid could write is left to the first.
  TraceNode *isWriter = nullptr;
  if (trace.walk.sweep == Sweep::Grid && !trace.walk.batchExtent &&
      getExtent(block, root.inner).ceilDiv(trace.walk.innerWidth).is(1) &&
      trace.walk.hasInnerDims())
    isWriter = trace.compare(arith::CmpIPredicate::eq, trace.lower(trace.chunk),
                             trace.lower(algebra.constant(0)));

  // The other chunks must not load what that one overwrites.
  TraceNode *runs = model.getRowGroup(block) ? isWriter : nullptr;
  if (trace.walk.strips) {
    runs = root.inner.empty() ? ownsResult() : touchesRow();
    isWriter = root.inner.empty() ? runs : ownsVector();
  }
  Frame &frame = traceBlock(block, point, runs);
  for (WriteOp write : block.getOps<WriteOp>()) {
    if (!isa<OutputAttr>(write.getDest()))
      continue;
    trace.loc = write.getLoc();
    IndexList coordinates = getCoordinates(write.getDest(), write.getMap(),
                                           write.getSymbols(), frame);
    TraceNode *condition = checkBounds(
        write, coordinates,
        waitsForAssertions(write) ? trace.both(isWriter, frame.asserted)
                                  : isWriter);
    trace.effects.push_back(access(write.getDest(), coordinates, condition,
                                   getNode(write.getValue(), frame)));
  }
}

//===----------------------------------------------------------------------===//
// Scalar code
//===----------------------------------------------------------------------===//

void Tracer::checkAxis(BlockOp block, const IndexList &point) {
  if (!block.getAxis())
    return;
  for (const TraceAxis &axis : trace.getAxes()) {
    auto moves = [&](IndexExpr at) { return at.dependsOn(axis.lane); };
    if (llvm::any_of(point, moves) && !moves(point[*block.getAxis()]))
      trace.followsAxes = false;
  }
}

Tracer::Frame &Tracer::traceBlock(BlockOp block, const IndexList &point,
                                  TraceNode *condition) {
  auto [entry, isNew] = frames.try_emplace({block, point, condition});
  Frame &frame = entry->second;
  if (isNew) {
    frame.point = point;
    frame.entered = frame.condition = condition;
    checkAxis(block, point);
    traceBody(*block.getBody(), frame);
  }
  return frame;
}

void Tracer::traceBody(Block &body, Frame &frame) {
  for (Operation &op : body) {
    llvm::SaveAndRestore location(trace.loc, op.getLoc());
    if (!op.hasTrait<OpTrait::IsTerminator>() && !isa<WriteOp>(op))
      traceOp(&op, frame);
  }
}

/// Whether `op` is undefined for some operands, such as those in padding.
static bool needsGuard(Operation *op) {
  return mayFailToDivide(op) || op->getNumRegions() != 0 || !isPure(op);
}

void Tracer::traceOp(Operation *op, Frame &frame) {
  if (auto index = dyn_cast<IndexOp>(op)) {
    frame.exprs[index] = frame.point[index.getDimension()];
    return;
  }
  if (auto read = dyn_cast<ReadOp>(op))
    return traceRead(read, frame);
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return traceIf(branch, frame);

  // The algebra divides without a guard, which is safe only by a size.
  IndexExpr expr = interpretIndexOp(algebra, op, [&](Value operand) {
    IndexExpr known = getExpr(operand, frame);
    bool isRisky = needsGuard(op) && operand == op->getOperand(1) &&
                   trace.getVariables(known).size() != 0;
    return isRisky ? IndexExpr() : known;
  });
  if (expr) {
    frame.exprs[op->getResult(0)] = expr;
    if (!trace.hasData(expr) || isa<affine::AffineApplyOp>(op))
      return;
  }

  TraceNode *node = nullptr;
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    node = traceComparison(compare, frame);
  if (!node && needsGuard(op))
    node = traceGuarded(op, frame);
  if (!node)
    node = trace.add(traced::Apply{op->getName(), op->getAttrDictionary()},
                     op->getResultTypes(),
                     llvm::map_to_vector(op->getOperands(), [&](Value v) {
                       return getNode(v, frame);
                     }));
  for (OpResult result : op->getResults())
    frame.nodes[result] = trace.getResult(node, result.getResultNumber());
}

void Tracer::traceIf(scf::IfOp branch, Frame &frame) {
  TraceNode *taken = getNode(branch.getCondition(), frame);
  auto traceArm = [&](Region &arm, TraceNode *condition) {
    if (arm.empty())
      return Nodes();
    llvm::SaveAndRestore narrowed(frame.condition,
                                  trace.both(frame.condition, condition));
    traceBody(arm.front(), frame);
    return llvm::map_to_vector(arm.front().getTerminator()->getOperands(),
                               [&](Value v) { return getNode(v, frame); });
  };
  Nodes ifTrue = traceArm(branch.getThenRegion(), taken);
  Nodes ifFalse = traceArm(branch.getElseRegion(), trace.negate(taken));
  for (auto [result, a, b] : llvm::zip(branch.getResults(), ifTrue, ifFalse))
    frame.nodes[result] =
        trace.apply<arith::SelectOp>(result.getType(), {taken, a, b});
}

TraceNode *Tracer::traceGuarded(Operation *op, Frame &frame) {
  SetVector<Value> captured;
  getUsedValuesDefinedAbove(op->getRegions(), captured);
  SmallVector<Value> used = op->getOperands();
  llvm::append_range(used, captured);
  Nodes operands =
      llvm::map_to_vector(used, [&](Value v) { return getNode(v, frame); });

  bool asserts = false;
  bool needsPoint = false;
  op->walk([&](Operation *nested) {
    asserts |= isa<cf::AssertOp>(nested);
    needsPoint |= isa<IndexOp, ReadOp>(nested);
  });
  if (needsPoint)
    for (IndexExpr coordinate : frame.point)
      operands.push_back(trace.convert(trace.lower(coordinate),
                                       IndexType::get(op->getContext())));

  VariableSet variables;
  for (TraceNode *operand : operands)
    variables |= operand->variables;
  TraceNode *node = trace.add(
      traced::Guarded{op, used}, op->getResultTypes(), operands,
      trace.getMask(variables, trace.both(frame.condition, frame.asserted)));
  if (asserts)
    addEffect(node);
  if (isa<cf::AssertOp>(op)) {
    TraceNode *holds = operands[0];
    if (frame.condition)
      holds = trace.negate(trace.both(frame.condition, trace.negate(holds)));
    frame.asserted = trace.both(frame.asserted, holds);
  }
  return node;
}

/// Compares coordinates in the walk's index type, and once for each vector if
/// all its lanes agree. Null for other comparisons.
TraceNode *Tracer::traceComparison(arith::CmpIOp compare, Frame &frame) {
  using Predicate = arith::CmpIPredicate;
  IndexExpr lhs = findExpr(compare.getLhs(), frame);
  IndexExpr rhs = findExpr(compare.getRhs(), frame);
  if (!lhs || !rhs || trace.hasData(lhs) || trace.hasData(rhs))
    return nullptr;

  // The comparison holds where this is negative.
  IndexExpr excess;
  Predicate predicate = compare.getPredicate();
  if (predicate == Predicate::slt || predicate == Predicate::sle)
    excess = lhs - rhs - int64_t(predicate == Predicate::sle);
  if (predicate == Predicate::sgt || predicate == Predicate::sge)
    excess = rhs - lhs - int64_t(predicate == Predicate::sge);
  for (const TraceAxis &axis : trace.getAxes()) {
    if (!excess || !excess.dependsOn(axis.lane))
      continue;
    for (IndexExpr lane : {axis.lane, (axis.lane - (axis.width - 1)) * -1})
      if (IndexExpr perVector =
              (excess - lane).divideExactly(algebra.constant(axis.width)))
        return trace.compare(Predicate::slt, trace.lower(perVector),
                             trace.lower(algebra.constant(0)));
  }
  // Sign extension keeps the unsigned order as well as the signed one.
  return trace.compare(predicate, trace.lower(lhs), trace.lower(rhs));
}

IndexExpr Tracer::findExpr(Value value, Frame &frame) {
  if (IndexExpr uniform = model.getUniform(value))
    return trace.assume(uniform);
  return frame.exprs.lookup(value);
}

IndexExpr Tracer::getExpr(Value value, Frame &frame) {
  IndexExpr expr = findExpr(value, frame);
  return expr ? expr : trace.getSymbolFor(getNode(value, frame));
}

TraceNode *Tracer::getNode(Value value, Frame &frame) {
  if (TraceNode *node = frame.nodes.lookup(value))
    return node;
  TypedAttr constant;
  if (matchPattern(value, m_Constant(&constant)))
    return trace.constant(constant);
  IndexExpr expr = findExpr(value, frame);
  TraceNode *node =
      trace.hasData(expr)
          ? trace.lower(expr, IntegerType::get(value.getContext(), 64))
          : trace.lower(expr);
  return trace.convert(node, value.getType());
}
