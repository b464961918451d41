//===- ElementViews.cpp - Elements of views, pads and insertions ----------===//

#include "ElementBuilder.h"

#include "TensorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

IndexList ElementBuilder::placeInSlice(OffsetSizeAndStrideOpInterface slice,
                                       const llvm::SmallBitVector &dropped,
                                       ArrayRef<IndexExpr> at) {
  IndexList place;
  for (auto [dim, offset, stride] :
       llvm::enumerate(slice.getMixedOffsets(), slice.getMixedStrides())) {
    place.push_back(getCoordinateOf(offset));
    if (!dropped[dim])
      place.back() =
          place.back() + at.consume_front() * getCoordinateOf(stride);
  }
  return place;
}

IndexList ElementBuilder::placeInScatter(tensor::ScatterOp scatter,
                                         ArrayRef<IndexExpr> at) {
  IndexList entry(at.take_front(scatter.getIndicesType().getRank() - 1));
  entry.push_back(algebra.constant(0));
  IndexList place;
  for (std::optional<int64_t> dim :
       getSliceDims(scatter.getDest(), scatter.getSource(),
                    scatter.getIndices(), scatter.getScatterDims())) {
    if (dim) {
      place.push_back(at[*dim]);
      continue;
    }
    Value index = get(scatter.getIndices(), entry);
    if (!index.getType().isIndex())
      index =
          arith::IndexCastOp::create(builder, builder.getIndexType(), index);
    place.push_back(getCoordinate(index));
    entry.back() = entry.back() + 1;
  }
  return place;
}

IndexList ElementBuilder::placeInUpdated(Operation *update,
                                         ArrayRef<IndexExpr> at) {
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(update))
    return placeInSlice(insert, insert.getDroppedDims(), at);
  return placeInScatter(cast<tensor::ScatterOp>(update), at);
}

std::pair<IndexExpr, IndexExpr> ElementBuilder::splitSign(IndexExpr stride) {
  if (std::optional<int64_t> known = stride.getConstant()) {
    IndexExpr sign = algebra.constant(*known < 0 ? -1 : 1);
    return {sign, stride * sign};
  }
  Value value = materialize(stride);
  Value isNegative =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, value,
                            materialize(algebra.constant(0)));
  Value backwards = materialize(algebra.constant(-1));
  Value sign = arith::SelectOp::create(builder, isNegative, backwards,
                                       materialize(algebra.constant(1)));
  return {getCoordinate(sign),
          getCoordinate(arith::MulIOp::create(builder, value, sign))};
}

Value ElementBuilder::computeInsertion(tensor::InsertSliceOp insert,
                                       ArrayRef<IndexExpr> at) {
  llvm::SmallBitVector dropped = insert.getDroppedDims();
  IndexList shape = kernel.getShape(insert.getSource());
  Guard isInside;
  IndexList inside;
  for (auto [dim, offset, step] :
       llvm::enumerate(insert.getMixedOffsets(), insert.getMixedStrides())) {
    IndexExpr distance = at[dim] - getCoordinateOf(offset);
    IndexExpr stride = getCoordinateOf(step);
    if (dropped[dim]) {
      isInside.requireEqual(distance, algebra.constant(0));
      continue;
    }
    if (!stride.isNonNegative()) {
      auto [sign, magnitude] = splitSign(stride);
      distance = distance * sign;
      stride = magnitude;
    }
    isInside.requireWithin(distance, shape[inside.size()] * stride);
    isInside.requireAtMost(distance.mod(stride), algebra.constant(0));
    inside.push_back(distance.floorDiv(stride));
  }
  return branch(
      isInside, insert.getType().getElementType(),
      [&] { return get(insert.getSource(), inside); },
      [&] { return get(insert.getDest(), at); });
}

Value ElementBuilder::computePad(tensor::PadOp pad, ArrayRef<IndexExpr> at) {
  Guard isInside;
  IndexList inside;
  for (auto [coordinate, low, size] : llvm::zip_equal(
           at, pad.getMixedLowPad(), kernel.getShape(pad.getSource()))) {
    inside.push_back(coordinate - getCoordinateOf(low));
    isInside.requireWithin(inside.back(), size);
  }
  return branch(
      isInside, pad.getType().getElementType(),
      [&] { return get(pad.getSource(), inside); },
      [&] { return evaluateAt(pad.getRegion(), at); });
}

/// Bisects pieces that lie end to end. `starts` begins with that of `first`.
Value ElementBuilder::choosePiece(Type type, IndexExpr position,
                                  ArrayRef<IndexExpr> starts, size_t first,
                                  function_ref<Value(size_t)> getPiece) {
  if (starts.size() <= 1)
    return starts.empty() ? constant(builder.getZeroAttr(type))
                          : getPiece(first);
  size_t half = starts.size() / 2;
  Guard isEarly;
  isEarly.requireAtMost(position + 1, starts[half]);
  return branch(
      isEarly, type,
      [&] {
        return choosePiece(type, position, starts.take_front(half), first,
                           getPiece);
      },
      [&] {
        return choosePiece(type, position, starts.drop_front(half),
                           first + half, getPiece);
      });
}

Value ElementBuilder::computeTensorOp(OpResult value, ArrayRef<IndexExpr> at) {
  Type element = getTensorType(value).getElementType();
  IndexList shape = kernel.getShape(value);
  auto getGroup = [](ArrayRef<IndexExpr> list, ArrayRef<int64_t> dims) {
    return list.slice(dims.front(), dims.size());
  };

  return TypeSwitch<Operation *, Value>(value.getOwner())
      .Case([&](tensor::CastOp cast) { return get(cast.getSource(), at); })
      .Case([&](tensor::SplatOp splat) { return get(splat.getInput(), {}); })

      .Case([&](tensor::PadOp pad) { return computePad(pad, at); })
      .Case([&](tensor::InsertSliceOp op) { return computeInsertion(op, at); })
      .Case([&](tensor::ExtractSliceOp slice) {
        return get(slice.getSource(),
                   placeInSlice(slice, slice.getDroppedDims(), at));
      })
      .Case([&](tensor::CollapseShapeOp collapse) {
        IndexList sizes = kernel.getShape(collapse.getSrc());
        IndexList place;
        for (auto [coordinate, dims] :
             llvm::zip_equal(at, collapse.getReassociationIndices()))
          place.append(algebra.delinearize(coordinate, getGroup(sizes, dims)));
        place.resize(sizes.size(), algebra.constant(0));
        return get(collapse.getSrc(), place);
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        IndexList place;
        for (ArrayRef<int64_t> dims : expand.getReassociationIndices())
          place.push_back(
              algebra.linearize(getGroup(at, dims), getGroup(shape, dims)));
        return get(expand.getSrc(), place);
      })
      .Case([&](tensor::ReshapeOp reshape) {
        return get(reshape.getSource(),
                   algebra.delinearize(algebra.linearize(at, shape),
                                       kernel.getShape(reshape.getSource())));
      })
      .Case([&](tensor::FromElementsOp list) {
        auto starts =
            llvm::map_to_vector(llvm::seq<int64_t>(list->getNumOperands()),
                                [&](int64_t i) { return algebra.constant(i); });
        return choosePiece(
            element, algebra.linearize(at, shape), starts, 0,
            [&](size_t i) { return get(list.getOperand(i), {}); });
      })
      .Case([&](tensor::ConcatOp concat) {
        size_t dim = concat.getDim();
        SmallVector<Value> pieces;
        IndexList starts;
        IndexExpr end = algebra.constant(0);
        for (Value input : concat.getInputs()) {
          if (IndexExpr size = kernel.getShape(input)[dim]; !size.is(0)) {
            pieces.push_back(input);
            starts.push_back(std::exchange(end, end + size));
          }
        }
        return choosePiece(element, at[dim], starts, 0, [&](size_t i) {
          IndexList place(at);
          place[dim] = at[dim] - starts[i];
          return get(pieces[i], place);
        });
      })
      .DefaultUnreachable("isTensorWork accepts no other op");
}
