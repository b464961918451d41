//===- ElementBuilder.cpp - Coordinates, reads and writes -----------------===//

#include "ElementBuilder.h"

#include "TensorOps.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::fuse;

static IndexList flatten(const Factors &factors) {
  IndexList all;
  for (const IndexList &parts : factors)
    all.append(parts);
  return all;
}

ElementBuilder::ElementBuilder(KernelBuilder &kernel, Location loc,
                               const Factors &factors)
    : kernel(kernel), algebra(kernel.getAlgebra()),
      block(kernel.addBlock(loc, flatten(factors))),
      builder(ImplicitLocOpBuilder::atBlockEnd(loc, block.getBody())),
      entry(builder), extents(flatten(factors)) {
  // This only marks the place, and goes with the other dead ops.
  entry.setInsertionPoint(arith::ConstantIndexOp::create(builder, 0));
  for (auto [dim, extent] : llvm::enumerate(extents))
    coordinates.push_back(algebra.coordinate(dim, extent));
  ArrayRef<IndexExpr> rest = coordinates;
  for (const IndexList &parts : factors) {
    point.push_back(algebra.linearize(rest.take_front(parts.size()), parts));
    rest = rest.drop_front(parts.size());
  }
}

Factors ElementBuilder::addBlock(
    KernelBuilder &kernel, Location loc, ArrayRef<IndexExpr> shape,
    function_ref<void(ElementBuilder &, const IndexList &)> fill) {
  // A dimension of size 1 has no factors, and so no place in the block.
  Factors factors = llvm::map_to_vector<4>(shape, [](IndexExpr size) {
    return size.is(1) ? IndexList() : IndexList{size};
  });
  while (true) {
    ElementBuilder elements(kernel, loc, factors);
    fill(elements, elements.point);
    if (!elements.wantedCut || elements.extents.size() >= maxRank)
      return factors;
    auto [dim, length] = *elements.wantedCut;
    auto *parts = factors.begin();
    for (; dim >= parts->size(); ++parts)
      dim -= parts->size();
    (*parts)[dim] = (*parts)[dim].divideExactly(length);
    parts->insert(parts->begin() + dim + 1, length);
    elements.block.erase();
  }
}

void ElementBuilder::noteDivisions(IndexExpr expr) {
  for (const IndexTerm &term : expr.getTerms()) {
    for (const IndexAtom *atom : term.atoms) {
      if (!atom->isDigit() || wantedCut)
        continue;
      size_t dim = llvm::find(coordinates, atom->source) - coordinates.begin();
      IndexExpr length = atom->divisor.is(1) ? atom->modulus : atom->divisor;
      if (dim == coordinates.size())
        noteDivisions(atom->source);
      else if (length != extents[dim] && extents[dim].divideExactly(length))
        wantedCut = {dim, length};
    }
  }
}

//===----------------------------------------------------------------------===//
// Scalars and coordinates
//===----------------------------------------------------------------------===//

Value ElementBuilder::constant(TypedAttr value) {
  Value &known = entryValues[value];
  if (!known) {
    known = arith::ConstantOp::create(entry, value);
    follow(known.getDefiningOp());
  }
  return known;
}

Value ElementBuilder::getHostScalar(Value value) {
  if (IndexExpr size = kernel.getGraph().getSizes().getIndex(value)) {
    Value index = materialize(kernel.resolve(size));
    if (value.getType().isIndex())
      return index;
    auto cast = arith::IndexCastOp::create(builder, value.getType(), index);
    follow(cast);
    return cast;
  }
  FuseArg arg = kernel.useScalar(value);
  Value &known = entryValues[arg];
  if (!known)
    known = ReadOp::create(entry, value.getType(), arg, nullptr, ValueRange());
  return known;
}

bool ElementBuilder::isUniform(IndexExpr expr) const {
  return !expr.anySymbol([&](const IndexAtom *symbol) {
    return symbol->bound || dataValues.contains(symbol);
  });
}

bool ElementBuilder::hasData(ArrayRef<IndexExpr> at) const {
  return llvm::any_of(at, [&](IndexExpr coordinate) {
    return coordinate.anySymbol(
        [&](const IndexAtom *symbol) { return dataValues.contains(symbol); });
  });
}

Value ElementBuilder::materialize(IndexExpr expr) {
  auto emitIndex = [&]() -> Value {
    if (std::optional<int64_t> value = expr.getConstant())
      return constant(builder.getIndexAttr(*value));
    if (isUniform(expr))
      return kernel.useSize(expr);
    if (Value data = dataValues.lookup(expr.getAtom()))
      return data;
    if (auto *found = llvm::find(coordinates, expr); found != coordinates.end())
      return IndexOp::create(builder, builder.getIndexType(),
                             found - coordinates.begin());
    SmallVector<Value> operands;
    AffineExpr result =
        toAffineExpr(expr, builder.getContext(), [&](const IndexAtom *symbol) {
          operands.push_back(materialize(algebra.atom(symbol)));
          return builder.getAffineSymbolExpr(operands.size() - 1);
        });
    return affine::AffineApplyOp::create(
        builder, AffineMap::get(0, operands.size(), result), operands);
  };
  Value value = emitIndex();
  exprs[value] = expr;
  return value;
}

IndexExpr ElementBuilder::getCoordinate(Value value) {
  IndexExpr &expr = exprs[value];
  if (!expr) {
    expr = algebra.unknown();
    dataValues[expr.getAtom()] = value;
  }
  return expr;
}

IndexExpr ElementBuilder::getCoordinateOf(OpFoldResult source) {
  if (std::optional<int64_t> value = getConstantIntValue(source))
    return algebra.constant(*value);
  return getCoordinate(get(cast<Value>(source), {}));
}

//===----------------------------------------------------------------------===//
// Guards
//===----------------------------------------------------------------------===//

void Guard::requireAtMost(IndexExpr low, IndexExpr high) {
  // Move terms across until none is negative.
  SmallVector<IndexTerm> added;
  for (const IndexTerm &term : (high - low).getTerms())
    if (term.coefficient > 0)
      added.push_back(term);
  IndexExpr right = low.getAlgebra().sum(added);
  IndexExpr left = right - (high - low);
  isFalse |= right.isBelow(left);
  if (!left.isBelow(right + 1))
    open.emplace_back(left, right);
}

void Guard::requireEqual(IndexExpr a, IndexExpr b) {
  requireAtMost(a, b);
  requireAtMost(b, a);
}

void Guard::requireWithin(IndexExpr position, IndexExpr size) {
  isFalse |= size.is(0);
  requireAtMost(position.getAlgebra().constant(0), position);
  requireAtMost(position + 1, size);
}

Value ElementBuilder::branch(const Guard &guard, Type type,
                             function_ref<Value()> ifTrue,
                             function_ref<Value()> ifFalse) {
  if (guard.isFalse)
    return ifFalse();
  Value condition;
  for (auto [low, high] : guard.open) {
    Value left = materialize(low);
    Value holds = arith::CmpIOp::create(builder, arith::CmpIPredicate::sle,
                                        left, materialize(high));
    condition =
        condition ? arith::AndIOp::create(builder, condition, holds) : holds;
  }
  if (!condition)
    return ifTrue();
  auto choice = scf::IfOp::create(builder, type, condition,
                                  /*withElseRegion=*/true);
  OpBuilder::InsertionGuard resume(builder);
  builder.setInsertionPointToEnd(choice.thenBlock());
  scf::YieldOp::create(builder, ifTrue());
  builder.setInsertionPointToEnd(choice.elseBlock());
  scf::YieldOp::create(builder, ifFalse());
  return choice.getResult(0);
}

//===----------------------------------------------------------------------===//
// Reads and writes
//===----------------------------------------------------------------------===//

static bool isInLoop(OpBuilder &builder) {
  return builder.getBlock()
      ->getParent()
      ->getParentOfType<LoopLikeOpInterface>();
}

/// A null map stands for the access that needs none.
std::pair<AffineMapAttr, SmallVector<Value>>
ElementBuilder::getAccessMap(ArrayRef<IndexExpr> shape,
                             ArrayRef<IndexExpr> at) {
  if (shape == ArrayRef(extents) && at == ArrayRef(coordinates) &&
      !isInLoop(builder))
    return {};
  SmallVector<Value> symbols;
  auto convert = [&](const IndexAtom *symbol) {
    IndexExpr expr = algebra.atom(symbol);
    if (auto *found = llvm::find(coordinates, expr); found != coordinates.end())
      return builder.getAffineDimExpr(found - coordinates.begin());
    Value value = materialize(expr);
    if (!llvm::is_contained(symbols, value))
      symbols.push_back(value);
    return builder.getAffineSymbolExpr(llvm::find(symbols, value) -
                                       symbols.begin());
  };
  auto results = llvm::map_to_vector(at, [&](IndexExpr coordinate) {
    return toAffineExpr(coordinate, builder.getContext(), convert);
  });
  return {AffineMapAttr::get(AffineMap::get(extents.size(), symbols.size(),
                                            results, builder.getContext())),
          symbols};
}

Value ElementBuilder::read(FuseArg arg, Type element, ArrayRef<IndexExpr> shape,
                           ArrayRef<IndexExpr> at) {
  auto [map, symbols] = getAccessMap(shape, at);
  return ReadOp::create(builder, element, arg, map, symbols);
}

void ElementBuilder::write(Value element, FuseArg local) {
  WriteOp::create(builder, element, local, nullptr, ValueRange());
}

void ElementBuilder::write(Value element, FuseArg output,
                           ArrayRef<IndexExpr> shape, ArrayRef<IndexExpr> at) {
  auto [map, symbols] = getAccessMap(shape, at);
  WriteOp::create(builder, element, output, map, symbols);
}

Value ElementBuilder::readStored(Value value, ArrayRef<IndexExpr> at) {
  IndexList shape = kernel.getShape(value);
  noteDivisions(algebra.linearize(at, shape));
  return read(kernel.useInput(value), getTensorType(value).getElementType(),
              shape, at);
}

Value ElementBuilder::readLocal(OpResult value, ArrayRef<IndexExpr> at) {
  Type element = getTensorType(value).getElementType();
  Node::Kind kind = kernel.getGraph().getNode(value)->kind;
  if (hasData(at) || isInLoop(builder)) {
    // One level only, so that the work cannot double from node to node.
    if (kind == Node::Kind::Elementwise && !isRecomputing) {
      llvm::SaveAndRestore recomputing(isRecomputing, true);
      return compute(value, at);
    }
    kernel.refuse("its elements are picked by data or in a loop");
    return constant(builder.getZeroAttr(element));
  }
  if (kind == Node::Kind::Loop &&
      algebra.product(kernel.getShape(value)) != algebra.product(extents))
    kernel.refuse("a loop would be repeated");

  KernelBuilder::Local local = kernel.useLocal(value);
  IndexList shape = flatten(local.factors);
  IndexList place;
  for (auto [coordinate, parts] : llvm::zip_equal(at, local.factors))
    place.append(algebra.delinearize(coordinate, parts));
  for (IndexExpr coordinate : place)
    noteDivisions(coordinate);
  shape.append(local.reducedDims, algebra.constant(1));
  place.append(local.reducedDims, algebra.constant(0));
  Value result = read(local.arg, element, shape, place);
  if (!local.isNaN)
    return result;
  Value nan = constant(FloatAttr::get(
      element, APFloat::getQNaN(cast<FloatType>(element).getFloatSemantics())));
  return arith::SelectOp::create(
      builder, read(local.isNaN, builder.getI1Type(), shape, place), nan,
      result);
}

Value ElementBuilder::get(Value value, ArrayRef<IndexExpr> at) {
  if (TypedAttr splat = getSplat(value))
    return constant(splat);
  Value &known = elements[{value.getAsOpaquePointer(), IndexList(at)}];
  if (known &&
      known.getParentRegion()->isAncestor(builder.getBlock()->getParent()))
    return known;

  TensorGraph &graph = kernel.getGraph();
  if (kernel.defines(value))
    return known = readLocal(cast<OpResult>(value), at);
  if (graph.getNode(value))
    return known = readStored(value, at);
  if (graph.isComputed(value))
    return known = compute(cast<OpResult>(value), at);
  if (!isa<TensorType>(value.getType()))
    return known = getHostScalar(value);
  if (value.getDefiningOp<tensor::EmptyOp>())
    return constant(builder.getZeroAttr(getTensorType(value).getElementType()));
  return known = readStored(value, at);
}

Value ElementBuilder::compute(OpResult value, ArrayRef<IndexExpr> at) {
  Operation *op = value.getOwner();
  Location outer = builder.getLoc();
  builder.setLoc(op->getLoc());
  Value element;
  if (isa<linalg::LinalgOp>(op)) {
    element = computeLinalg(value, at);
  } else if (isa<TensorType>(value.getType())) {
    element = computeTensorOp(value, at);
  } else {
    IRMapping values;
    emit(*op, {}, values);
    element = values.lookup(value);
  }
  builder.setLoc(outer);
  kernel.noteOp(op);
  return element;
}
