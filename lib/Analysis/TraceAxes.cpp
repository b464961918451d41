//===- TraceAxes.cpp - Positions on a trace's axes, and their masks -------===//
//
// A row that starts anywhere keeps its vectors at aligned addresses. The row's
// *edges* get an axis of their own:
//
//     . . 0 1|2 3 4 5|6 7 8 9|a . . .
//      edges   whole vectors   edges
//
// The number of whole vectors is the same for all rows, so a row may leave one
// more to its edges than it has to. A walk that is one line has one edge, its
// *tail*.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/Trace.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::fuse;

TraceAxis &Trace::addAxis(TraceAxis::Role role, unsigned depth,
                          IndexExpr extent, int64_t width, IndexExpr vectors) {
  IndexAlgebra &algebra = model.getAlgebra();
  TraceAxis &axis = axes.emplace_back();
  axis.id = axes.size() - 1;
  axis.role = role;
  axis.depth = depth;
  axis.extent = extent;
  axis.width = width;
  axis.vectors = vectors;
  axis.wholeVectors = algebra.constant(0);
  axis.vector = algebra.coordinate(2 * axis.id, vectors);
  axis.lane = algebra.coordinate(2 * axis.id + 1, algebra.constant(width));
  axis.position = axis.vector * width + axis.lane;
  for (bool isLane : {false, true})
    if (const IndexAtom *symbol = (isLane ? axis.lane : axis.vector).getAtom())
      symbolNodes[symbol] = add(traced::Variable{&axis, isLane}, indexType, {});
  return axis;
}

TraceNode *Trace::addBound(const TraceAxis &axis, TraceNode *inside) {
  return add(traced::InBounds{&axis}, inside->getType(), inside);
}

void Trace::setInBounds(TraceAxis &axis, TraceNode *inside) {
  axis.inBounds = axis.vectorInBounds = addBound(axis, inside);
}

const TraceAxis &Trace::addStridedAxis(IndexExpr extent) {
  int64_t stride = walk.outerStride;
  int64_t group = stride * walk.outerWidth;
  TraceAxis &axis = addAxis(TraceAxis::Role::Outer, 0, extent, walk.outerWidth,
                            extent.ceilDiv(group) * stride);
  IndexExpr first =
      axis.vector.floorDiv(stride) * group + axis.vector.mod(stride);
  axis.position = first + axis.lane * stride;
  axis.wholeVectors = extent.floorDiv(group) * stride;
  axis.inBounds = addBound(axis, isBelow(axis.position, extent));
  axis.vectorInBounds = addBound(axis, isBelow(first, extent));
  return axis;
}

IndexExpr Trace::getRowStart(IndexExpr piece) const {
  IndexExpr row = model.getAlgebra().coordinate(0, walk.outerExtent);
  return assume(walk.rowStart.substitute([&](const IndexAtom *symbol) {
    if (walk.pieces && symbol == walk.pieces->number.getAtom())
      return piece;
    return symbol == row.getAtom() ? getOuterAxis().position : IndexExpr();
  }));
}

/// A few idle vectors cost less than a division for each of the others.
static IndexExpr padToPowerOfTwo(IndexExpr count) {
  constexpr int64_t busyForOneIdle = 32;
  int64_t known = count.getConstant().value_or(0);
  int64_t idle = known > 0 ? int64_t(llvm::PowerOf2Ceil(known)) - known : 0;
  return idle * busyForOneIdle <= known ? count + idle : count;
}

const TraceAxis &Trace::addAxisWithEdges(TraceAxis::Role role, unsigned depth,
                                         IndexExpr extent) {
  IndexAlgebra &algebra = model.getAlgebra();
  IndexExpr width = algebra.constant(walk.innerWidth);
  IndexExpr pieces = algebra.constant(1), length = extent;
  if (walk.pieces && extent.divideExactly(walk.pieces->length)) {
    length = walk.pieces->length;
    pieces = extent.divideExactly(length);
  }
  auto isLess = [&](IndexExpr a, IndexExpr b) {
    return compare(arith::CmpIPredicate::slt, lower(a), lower(b));
  };
  // Gives an axis its piece, and returns the vector's place in that.
  auto divide = [&](TraceAxis &axis, IndexExpr perPiece) {
    IndexList at = {algebra.constant(0), axis.vector};
    if (!pieces.is(1))
      at = algebra.delinearize(axis.vector, {pieces, perPiece});
    axis.piece = at[0];
    return at[1];
  };
  auto countHead = [&](const TraceAxis &axis) {
    return (getRowStart(axis.piece) * -1).mod(width);
  };

  // What any piece has, wherever it starts: -1 if it may end before it gets to
  // an aligned address.
  IndexExpr whole = (length + 1).floorDiv(width) - 1;
  IndexExpr padded = pieces.is(1) ? whole : padToPowerOfTwo(whole);
  TraceAxis &body =
      addAxis(role, depth, extent, walk.innerWidth, pieces * padded);
  IndexExpr vector = divide(body, padded);
  body.position =
      body.piece * length + countHead(body) + vector * width + body.lane;
  TraceNode *isBusy = nullptr;
  if (padded == whole)
    body.wholeVectors = body.vectors;
  else
    isBusy = isLess(vector, whole);
  setInBounds(body, both(isLess(body.vector, body.vectors), isBusy));

  // Fewer than two vectors are left. They go one element to a thread.
  IndexExpr room = width * 2;
  TraceAxis &edges = addAxis(role, depth, pieces * room, 1, pieces * room);
  IndexExpr element = divide(edges, room);
  IndexExpr head = countHead(edges);
  // 0 before the body, and 1 for the elements that skip it.
  IndexExpr isTail = (element - head).floorDiv(room) + 1;
  IndexExpr column = element + isTail * whole * width;
  edges.position = edges.piece * length + column;
  edges.isEdges = edges.isShifted = body.isShifted = true;
  TraceNode *inside =
      both(isBelow(edges.vector, edges.vectors), isBelow(column, length));
  // Skipping -1 vectors must not lead back into the head.
  if (!whole.isNonNegative())
    inside = both(inside, negate(isLess(column, isTail * head)));
  setInBounds(edges, inside);
  body.edges = &edges;
  return body;
}

const TraceAxis &Trace::addAxisWithTail(IndexExpr extent) {
  int64_t width = walk.outerWidth;
  // Rounding up leaves a thread block for a line that is only a tail.
  TraceAxis &body =
      addAxis(TraceAxis::Role::Outer, 0, extent, width, extent.ceilDiv(width));
  body.wholeVectors = extent.floorDiv(width);
  setInBounds(body, isBelow(body.vector, body.wholeVectors));

  IndexExpr room = model.getAlgebra().constant(width);
  TraceAxis &tail = addAxis(TraceAxis::Role::Grid, 1, room, 1, room);
  tail.position = body.wholeVectors * width + tail.vector;
  tail.isEdges = true;
  setInBounds(tail, isBelow(tail.vector, extent.mod(width)));
  body.edges = &tail;
  return body;
}

const TraceAxis &Trace::getAxis(TraceAxis::Role role, unsigned depth,
                                IndexExpr extent) {
  using Role = TraceAxis::Role;
  for (const TraceAxis &axis : axes)
    if (axis.role == role && axis.depth == depth && axis.extent == extent &&
        !axis.isEdges)
      return axis;
  if (walk.strips && role != Role::Serial)
    return addAxisInStrips(role, depth, extent);
  if (walk.outerStride > 1 && role == Role::Outer)
    return addStridedAxis(extent);

  IndexAlgebra &algebra = model.getAlgebra();
  bool isInner = role == Role::Grid || role == Role::Tile;
  int64_t width = role == Role::Outer               ? walk.outerWidth
                  : isInner && extent != chunkCount ? walk.innerWidth
                                                    : 1;
  bool isLong = extent.getConstant().value_or(INT64_MAX) >= 4 * width;
  if (isInner && isLong && walk.rowStart &&
      ((walk.pieces && width > 1) ||
       !getRowStart(/*piece=*/algebra.constant(0)).mod(width).is(0)))
    return addAxisWithEdges(role, depth, extent);
  if (role == Role::Outer && isLong && walk.isOneLine() &&
      !extent.isMultipleOf(width))
    return addAxisWithTail(extent);

  TraceAxis &axis = addAxis(role, depth, extent, width, extent.ceilDiv(width));
  axis.wholeVectors = extent.floorDiv(width);
  if (role != Role::Serial)
    setInBounds(axis, axis.wholeVectors == axis.vectors
                          ? isBelow(axis.vector, axis.vectors)
                          : isBelow(axis.position, extent));
  return axis;
}

const TraceAxis *Trace::getTiledAxis(const TraceNode &node) const {
  for (const TraceAxis &axis : llvm::drop_begin(axes))
    if (axis.role != TraceAxis::Role::Serial && node.variables.hasAny(axis))
      return &axis;
  return nullptr;
}

bool Trace::isOnEdges(const TraceNode &node) const {
  const TraceAxis *axis = getTiledAxis(node);
  return axis && axis->isEdges;
}

bool Trace::isLive(const TraceAxis &axis) const {
  return llvm::any_of(live, [&](TraceNode *node) {
    return node->variables.hasAny(axis) || node->getReducedAxis() == &axis ||
           (node->getReducedAxis() && node->getReducedAxis()->edges == &axis);
  });
}

bool Trace::reducesInOrder() const {
  return llvm::any_of(live, std::mem_fn(&TraceNode::hasCombiner));
}

TraceNode *Trace::getMask(VariableSet variables, TraceNode *condition) {
  if (condition)
    variables |= condition->variables;
  auto getBound = [&](const TraceAxis &axis) {
    if (variables.hasLane(axis))
      return axis.inBounds;
    return variables.hasVector(axis) ? axis.vectorInBounds : nullptr;
  };
  // A shifted inner axis brings in the outer one.
  for (const TraceAxis &axis : llvm::reverse(axes))
    if (TraceNode *bound = getBound(axis))
      variables |= bound->variables;
  TraceNode *mask = nullptr;
  for (const TraceAxis &axis : axes)
    mask = both(mask, getBound(axis));
  return both(mask, condition);
}
