//===- Sizes.cpp - The shapes of a function's tensors, as symbols ---------===//

#include "Sizes.h"

#include "TensorOps.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

/// The sizes of a `tensor.reshape`, if the host has them.
static ValueRange getListedSizes(tensor::ReshapeOp reshape) {
  auto list = reshape.getShape().getDefiningOp<tensor::FromElementsOp>();
  return list ? ValueRange(list.getElements()) : ValueRange();
}

SmallVector<Value> fuse::getShapeOperands(Operation *op) {
  return TypeSwitch<Operation *, SmallVector<Value>>(op)
      .Case([](tensor::EmptyOp empty) { return empty.getDynamicSizes(); })
      .Case([](tensor::SplatOp splat) { return splat.getDynamicSizes(); })
      .Case(
          [](tensor::ExpandShapeOp expand) { return expand.getOutputShape(); })
      .Case<tensor::ExtractSliceOp, tensor::InsertSliceOp>(
          [](auto slice) { return slice.getSizes(); })
      .Case([](tensor::PadOp pad) { return pad->getOperands().drop_front(); })
      .Case([](tensor::ReshapeOp reshape) -> SmallVector<Value> {
        if (reshape.getResultType().hasStaticShape())
          return {};
        ValueRange sizes = getListedSizes(reshape);
        if (sizes.empty())
          return {reshape.getShape()};
        return sizes;
      })
      .Default(SmallVector<Value>());
}

IndexExpr Sizes::addSymbol(Origin origin) {
  IndexExpr symbol = algebra.size();
  origins[symbol.getAtom()] = origin;
  return symbol;
}

IndexExpr Sizes::getSize(OpFoldResult size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return algebra.constant(*constant);
  auto value = cast<Value>(size);
  if (IndexExpr known = getIndex(value))
    return known;
  IndexExpr &symbol = opaqueSizes[value];
  return symbol ? symbol : symbol = addSymbol({value, 0});
}

IndexList Sizes::getSizes(ArrayRef<OpFoldResult> sizes) {
  return llvm::map_to_vector<4>(
      sizes, [&](OpFoldResult size) { return getSize(size); });
}

IndexList Sizes::getShape(Value value) {
  auto [entry, isNew] = shapes.try_emplace(value);
  if (isNew)
    for (auto [dim, size] : llvm::enumerate(getTensorType(value).getShape()))
      entry->second.push_back(ShapedType::isDynamic(size)
                                  ? addSymbol({value, int64_t(dim)})
                                  : algebra.constant(size));
  return entry->second;
}

IndexList Sizes::getLoopExtents(linalg::LinalgOp op) {
  IndexList extents(op.getNumLoops());
  for (OpOperand &operand : op->getOpOperands()) {
    for (auto [result, size] :
         llvm::zip(op.getMatchingIndexingMap(&operand).getResults(),
                   getShape(operand.get()))) {
      auto loop = dyn_cast<AffineDimExpr>(result);
      if (loop && (!extents[loop.getPosition()] || size.getConstant()))
        extents[loop.getPosition()] = size;
    }
  }
  return extents;
}

Value Sizes::materialize(ImplicitLocOpBuilder &builder, IndexExpr expr) {
  Value value = materializeIndex(builder, expr, [&](const IndexAtom *symbol) {
    auto [source, dim] = origins.at(symbol);
    if (isa<TensorType>(source.getType()))
      return Value(tensor::DimOp::create(builder, source, dim));
    return getValueOrCreateCastToIndexLike(builder, builder.getLoc(),
                                           builder.getIndexType(), source);
  });
  if (value.getDefiningOp<tensor::DimOp>() || !expr.getAtom())
    indices[value] = expr;
  return value;
}

void Sizes::assertBefore(Operation *op, IndexExpr lhs,
                         arith::CmpIPredicate predicate, IndexExpr rhs,
                         const Twine &message) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value left = materialize(builder, lhs);
  Value right = materialize(builder, rhs);
  cf::AssertOp::create(builder,
                       arith::CmpIOp::create(builder, predicate, left, right),
                       message.str());
}

void Sizes::require(Operation *op, IndexExpr lhs, IndexExpr rhs,
                    IndexEquations &known) {
  if (known.resolve(lhs) == known.resolve(rhs))
    return;
  assertBefore(op, lhs, arith::CmpIPredicate::eq, rhs,
               "the sizes of '" + op->getName().getStringRef() +
                   "' do not agree");
  known.equate(lhs, rhs);
}

void Sizes::requireRoom(OffsetSizeAndStrideOpInterface slice, Value whole,
                        const IndexEquations &known) {
  for (auto [count, stride, extent] :
       llvm::zip_equal(getSizes(slice.getMixedSizes()), slice.getMixedStrides(),
                       getShape(whole))) {
    int64_t step =
        std::max<int64_t>(getConstantIntValue(stride).value_or(1), 1);
    IndexExpr last = (count - 1) * step;
    if (!known.resolve(last).isBelow(known.resolve(extent)))
      assertBefore(slice, last, arith::CmpIPredicate::slt, extent,
                   "the slice of '" + slice->getName().getStringRef() +
                       "' is larger than its tensor");
  }
}

void Sizes::requireRoom(tensor::ScatterOp scatter) {
  IndexExpr places = algebra.product(getShape(scatter.getDest()));
  if (algebra.constant(0).isBelow(places))
    return;
  ImplicitLocOpBuilder builder(scatter.getLoc(), scatter);
  Value count =
      materialize(builder, algebra.product(getShape(scatter.getSource())));
  Value needed = arith::MinSIOp::create(
      builder, count, materialize(builder, algebra.constant(1)));
  cf::AssertOp::create(builder,
                       arith::CmpIOp::create(builder, arith::CmpIPredicate::sle,
                                             needed,
                                             materialize(builder, places)),
                       "the destination of 'tensor.scatter' is empty");
}

/// Whether `lhs < rhs`, if that is the same for all sizes.
static std::optional<bool> isLess(IndexExpr lhs, IndexExpr rhs) {
  if ((rhs - lhs - 1).isNonNegative())
    return true;
  return (lhs - rhs).isNonNegative() ? std::optional(false) : std::nullopt;
}

Value Sizes::findChosen(arith::SelectOp select) const {
  using Predicate = arith::CmpIPredicate;
  auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
  IndexExpr lhs = compare ? getIndex(compare.getLhs()) : IndexExpr();
  IndexExpr rhs = compare ? getIndex(compare.getRhs()) : IndexExpr();
  if (!lhs || !rhs)
    return {};
  Predicate predicate = compare.getPredicate();
  std::optional<bool> holds;
  if (predicate == Predicate::slt || predicate == Predicate::sle)
    holds = isLess(lhs, rhs + int64_t(predicate == Predicate::sle));
  if (predicate == Predicate::sgt || predicate == Predicate::sge)
    holds = isLess(rhs, lhs + int64_t(predicate == Predicate::sge));
  if (!holds)
    return {};
  return *holds ? select.getTrueValue() : select.getFalseValue();
}

void Sizes::visitHostOp(Operation *op, IndexEquations &known) {
  if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    IndexList shape = getSizes(empty.getMixedSizes());
    shapes[empty] = shape;
  } else if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    std::optional<int64_t> position = dim.getConstantIndex();
    auto type = dyn_cast<RankedTensorType>(dim.getSource().getType());
    if (type && position && *position >= 0 && *position < type.getRank())
      indices[dim] = getShape(dim.getSource())[*position];
  } else if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
    auto compare = assertion.getArg().getDefiningOp<arith::CmpIOp>();
    if (compare && compare.getPredicate() == arith::CmpIPredicate::eq &&
        getIndex(compare.getLhs()) && getIndex(compare.getRhs()))
      known.equate(getIndex(compare.getLhs()), getIndex(compare.getRhs()));
  } else if (auto select = dyn_cast<arith::SelectOp>(op)) {
    // torch-mlir tests each size of a view for -1, which means "the rest".
    if (IndexExpr chosen = getIndex(findChosen(select)))
      indices[select] = chosen;
  } else if (IndexExpr expr = interpretIndexOp(
                 algebra, op, [&](Value value) { return getIndex(value); })) {
    indices[op->getResult(0)] = expr;
  }
}

IndexList Sizes::inferShape(OpResult result, IndexEquations &known) {
  Operation *op = result.getOwner();
  ArrayRef<int64_t> declared = getTensorType(result).getShape();
  auto withDynamic = [&](ValueRange dynamic) {
    return getSizes(getMixedValues(declared, dynamic, op->getContext()));
  };
  auto multiply = [&](const IndexList &shape, ArrayRef<int64_t> dims) {
    return algebra.product(ArrayRef(shape).slice(dims.front(), dims.size()));
  };
  auto requireAll = [&](const IndexList &lhs, const IndexList &rhs) {
    for (auto [left, right] : llvm::zip_equal(lhs, rhs))
      require(op, left, right, known);
  };
  auto getSliceShape = [&](auto slice) {
    IndexList shape;
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    for (auto [dim, size] : llvm::enumerate(getSizes(slice.getMixedSizes())))
      if (!dropped[dim])
        shape.push_back(size);
    return shape;
  };

  return TypeSwitch<Operation *, IndexList>(op)
      .Case([&](tensor::ExtractSliceOp slice) {
        requireRoom(slice, slice.getSource(), known);
        return getSliceShape(slice);
      })
      .Case([&](tensor::ScatterOp scatter) {
        requireRoom(scatter);
        IndexList slices = getShape(scatter.getSource());
        IndexList indices = getShape(scatter.getIndices());
        for (auto [size, count] : llvm::zip(slices, llvm::drop_end(indices)))
          require(op, size, count, known);
        IndexList shape = getShape(scatter.getDest());
        for (auto [size, dim] : llvm::zip_equal(
                 shape,
                 getSliceDims(scatter.getDest(), scatter.getSource(),
                              scatter.getIndices(), scatter.getScatterDims())))
          if (dim)
            require(op, size, slices[*dim], known);
        return shape;
      })
      .Case([&](tensor::InsertSliceOp insert) {
        requireRoom(insert, insert.getDest(), known);
        requireAll(getShape(insert.getSource()), getSliceShape(insert));
        return getShape(insert.getDest());
      })
      .Case([&](DestinationStyleOpInterface update) {
        return getShape(update.getTiedOpOperand(result)->get());
      })
      .Case([&](tensor::CastOp cast) { return getShape(cast.getSource()); })
      .Case([&](tensor::CollapseShapeOp collapse) {
        IndexList source = getShape(collapse.getSrc());
        return llvm::map_to_vector<4>(
            collapse.getReassociationIndices(),
            [&](ArrayRef<int64_t> dims) { return multiply(source, dims); });
      })
      .Case([&](tensor::ExpandShapeOp expand) {
        IndexList shape = getSizes(expand.getMixedOutputShape());
        for (auto [size, dims] : llvm::zip(getShape(expand.getSrc()),
                                           expand.getReassociationIndices()))
          require(op, size, multiply(shape, dims), known);
        return shape;
      })
      .Case([&](tensor::ReshapeOp reshape) {
        IndexList shape =
            reshape.getResultType().hasStaticShape()
                ? withDynamic({})
                : getSizes(getAsOpFoldResult(getListedSizes(reshape)));
        require(op, algebra.product(getShape(reshape.getSource())),
                algebra.product(shape), known);
        return shape;
      })
      .Case([&](tensor::PadOp pad) {
        IndexList shape = getShape(pad.getSource());
        for (auto [size, low, high] : llvm::zip_equal(
                 shape, pad.getMixedLowPad(), pad.getMixedHighPad()))
          size = size + getSize(low) + getSize(high);
        return shape;
      })
      .Case([&](tensor::ConcatOp concat) {
        IndexList shape = getShape(concat.getInputs().front());
        for (Value input : concat.getInputs().drop_front()) {
          IndexList piece = getShape(input);
          IndexExpr &total = shape[concat.getDim()];
          total = total + piece[concat.getDim()];
          piece[concat.getDim()] = total;
          requireAll(shape, piece);
        }
        return shape;
      })
      .Default([&](Operation *) { return withDynamic(getShapeOperands(op)); });
}

void Sizes::visitTensorOp(Operation *op, IndexEquations &known) {
  if (auto nest = dyn_cast<linalg::LinalgOp>(op)) {
    IndexList extents = getLoopExtents(nest);
    for (OpOperand &operand : op->getOpOperands())
      for (auto [result, size] :
           llvm::zip(nest.getMatchingIndexingMap(&operand).getResults(),
                     getShape(operand.get())))
        if (auto loop = dyn_cast<AffineDimExpr>(result))
          require(op, extents[loop.getPosition()], size, known);
  }
  for (OpResult result : op->getResults()) {
    IndexList shape = inferShape(result, known);
    for (auto [size, declared] :
         llvm::zip_equal(shape, getTensorType(result).getShape())) {
      if (ShapedType::isDynamic(declared))
        continue;
      require(op, size, algebra.constant(declared), known);
      size = algebra.constant(declared);
    }
    shapes[result] = shape;
  }
}
