//===- TraceStrips.cpp - Column reductions over rows that start anywhere --===//
//
// With vectors of `w`, rows that lie `w` apart start equally far past an
// aligned address. They form a *class*, and that distance is its *shift*. A
// thread block reads a strip of each class in aligned vectors, here for w = 4
// and three vectors to a strip:
//
//     class 0, shift 0         |0 1 2 3|4 5 6 7|8 9 . .|
//     class 1, shift 2     |. . 0 1|2 3 4 5|6 7 8 9|
//
// A thread keeps to one class, so each of its totals keeps to one column. The
// classes meet once, at the end. Every class has the first `vectors - 1`
// vectors' worth of columns, and the next strip begins after those.
//
// So a vector of the outer axis means two things. Along the rows it is a class
// and a place in the strip, and its lanes are columns. For results it is one
// column, and lanes have no part.
//
//===----------------------------------------------------------------------===//

#include "Tracer.h"

using namespace mlir;
using namespace mlir::fuse;

namespace {
/// What the outer axis's variables stand for.
struct StripPoint {
  explicit StripPoint(const Trace &trace)
      : strips(*trace.getWalk().strips), outer(trace.getOuterAxis()),
        columns(Strips::countColumns(outer.width)),
        tile(Strips::countTileVectors(outer.width)) {
    IndexExpr strip = outer.vector.floorDiv(tile);
    IndexList place = outer.vector.getAlgebra().delinearize(
        strip, {strips.batchExtent, strips.rowLength.ceilDiv(columns)});
    batch = place[0];
    firstColumn = place[1] * columns;
  }

  IndexExpr getRowClass() const {
    return outer.vector.floorDiv(Strips::vectors).mod(outer.width);
  }
  IndexExpr getShift(IndexExpr rowClass) const {
    return (strips.start + batch * strips.batchStride +
            rowClass * strips.rowStride)
        .mod(outer.width);
  }
  IndexExpr getVector() const { return outer.vector.mod(Strips::vectors); }
  IndexExpr getShiftedColumn() const {
    return firstColumn + getVector() * outer.width + outer.lane -
           getShift(getRowClass());
  }
  IndexExpr getResult() const { return outer.vector.mod(tile); }
  IndexExpr getResultColumn() const { return firstColumn + getResult(); }

  const Strips &strips;
  const TraceAxis &outer;
  int64_t columns, tile;
  IndexExpr batch, firstColumn;
};
} // namespace

const TraceAxis &Trace::addAxisInStrips(TraceAxis::Role role, unsigned depth,
                                        IndexExpr extent) {
  int64_t width = walk.outerWidth;
  if (role != TraceAxis::Role::Outer) {
    TraceAxis &rows = addAxis(role, depth, extent, 1, extent.ceilDiv(width));
    rows.hasClasses = rows.isShifted = true;
    rows.position = rows.vector * width + StripPoint(*this).getRowClass();
    rows.wholeVectors = extent.floorDiv(width);
    setInBounds(rows, rows.wholeVectors == rows.vectors
                          ? isBelow(rows.vector, rows.vectors)
                          : isBelow(rows.position, extent));
    return rows;
  }
  IndexExpr length = walk.strips->rowLength;
  TraceAxis &outer = addAxis(role, depth, extent, width,
                             walk.strips->batchExtent *
                                 length.ceilDiv(Strips::countColumns(width)) *
                                 Strips::countTileVectors(width));
  StripPoint point(*this);
  outer.position = point.batch * length + point.getResultColumn();
  setInBounds(outer, isBelow(point.getShiftedColumn(), length));
  // Only a lane stands for a column of the rows.
  outer.vectorInBounds = nullptr;
  outer.isShifted = true;
  return outer;
}

TraceNode *Tracer::ownsResult() {
  if (!trace.walk.strips)
    return nullptr;
  StripPoint point(trace);
  return trace.both(
      trace.isBelow(point.getResult(), algebra.constant(point.columns)),
      trace.isBelow(point.getResultColumn(), point.strips.rowLength));
}

TraceNode *Tracer::touchesRow() {
  StripPoint point(trace);
  int64_t lastLane = point.outer.width - 1;
  return trace.isBelow(point.getShiftedColumn() - point.outer.lane + lastLane,
                       point.strips.rowLength + lastLane);
}

TraceNode *Tracer::ownsVector() {
  StripPoint point(trace);
  TraceNode *isOverlap = trace.both(
      trace.isBelow(algebra.constant(Strips::vectors - 2), point.getVector()),
      trace.isBelow(point.firstColumn + point.columns, point.strips.rowLength));
  return trace.negate(isOverlap);
}

void Tracer::placeInStrips(IndexList &point, Operation *step,
                           ArrayRef<unsigned> dims, bool isShifted) {
  StripPoint at(trace);
  ArrayRef<unsigned> row = findFastest(step, dims, at.strips.rowLength);
  trace.fitsStrips &= !row.empty() || dims.empty();
  place(point, step, dims.drop_back(row.size()), at.batch);
  place(point, step, row,
        isShifted ? at.getShiftedColumn() : at.getResultColumn());
}

void Tracer::shiftToRows(Operation *step, IndexList &point,
                         TraceNode *condition) {
  auto dims = llvm::filter_to_vector(model.getOrder(step), [&](unsigned dim) {
    return trace.getVariables(point[dim]).size() != 0;
  });
  // Anything else that was computed for the result's column cannot follow.
  IndexList plain = point;
  placeInStrips(plain, step, dims, /*isShifted=*/false);
  trace.fitsStrips &= plain == point && condition == ownsResult();
  placeInStrips(point, step, dims, /*isShifted=*/true);
}

Tracer::Nodes Tracer::placeTotals() {
  StripPoint point(trace);
  int64_t width = point.outer.width;
  auto getPlace = [&](IndexExpr vector, IndexExpr lane) {
    return trace.lower(lane * (Strips::countTotals(width) / width) + vector);
  };
  // There are as many classes as lanes. What wraps round is not a result.
  IndexExpr rowClass = point.outer.lane;
  IndexExpr share =
      (point.getResult() + point.getShift(rowClass)).mod(point.tile);
  return {getPlace(point.getResult(), point.outer.lane),
          getPlace(rowClass * Strips::vectors + share.floorDiv(width),
                   share.mod(width))};
}
