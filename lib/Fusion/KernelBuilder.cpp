//===- KernelBuilder.cpp - One kernel from a group of nodes ---------------===//

#include "KernelBuilder.h"

#include "ElementBuilder.h"
#include "TensorOps.h"
#include "fuse-mlir/Analysis/IndexIR.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace mlir::fuse;

FormedKernel KernelBuilder::build(TensorGraph &graph, const Segment &segment,
                                  ArrayRef<const Node *> nodes) {
  KernelBuilder builder(graph, segment, nodes);
  for (const Node *node : nodes)
    if (builder.formed.refusal.empty())
      builder.addNode(*node);
  builder.finish();
  return std::move(builder.formed);
}

KernelBuilder::KernelBuilder(TensorGraph &graph, const Segment &segment,
                             ArrayRef<const Node *> nodes)
    : graph(graph), segment(segment), nodes(nodes),
      prologue(nodes.back()->values.front().getLoc(),
               segment.end->getContext()),
      steps(prologue) {
  ArrayAttr none = steps.getArrayAttr({});
  formed.kernel = KernelOp::create(steps, "kernel", none, none, none,
                                   /*index_bits=*/nullptr, /*in_bounds=*/true);
  steps.createBlock(&formed.kernel->getRegion());
  // This only marks the place, and goes with the other dead ops.
  prologue.setInsertionPoint(arith::ConstantIndexOp::create(steps, 0));
}

//===----------------------------------------------------------------------===//
// Arguments
//===----------------------------------------------------------------------===//

template <typename T>
static unsigned getPosition(SetVector<T> &list, T entry) {
  list.insert(entry);
  return llvm::find(list, entry) - list.begin();
}

IndexList KernelBuilder::getShape(Value value) {
  return segment.known.resolve(graph.getSizes().getShape(value));
}

IndexList KernelBuilder::getLoopExtents(linalg::LinalgOp op) {
  return segment.known.resolve(graph.getSizes().getLoopExtents(op));
}

Value KernelBuilder::useSize(IndexExpr size) {
  Value &value = sizeValues[size];
  if (value)
    return value;
  if (std::optional<int64_t> constant = size.getConstant())
    return value = arith::ConstantIndexOp::create(prologue, *constant);
  if (const IndexAtom *symbol = size.getAtom(); symbol && !symbol->isDigit()) {
    formed.sizes.insert(symbol);
    return value = formed.kernel->getBody()->addArgument(steps.getIndexType(),
                                                         prologue.getLoc());
  }
  SetVector<Value> operands;
  AffineExpr expr =
      toAffineExpr(size, steps.getContext(), [&](const IndexAtom *symbol) {
        return steps.getAffineSymbolExpr(
            getPosition(operands, useSize(getAlgebra().atom(symbol))));
      });
  return value = affine::AffineApplyOp::create(
             prologue, AffineMap::get(0, operands.size(), expr),
             ValueRange(operands.getArrayRef()));
}

SmallVector<OpFoldResult> KernelBuilder::useSizes(ArrayRef<IndexExpr> sizes) {
  return llvm::to_vector_of<OpFoldResult>(
      llvm::map_range(sizes, [&](IndexExpr size) -> OpFoldResult {
        // A negative size is undefined, but can stand in a branch never taken.
        if (std::optional<int64_t> constant = size.getConstant())
          return steps.getIndexAttr(std::max<int64_t>(*constant, 0));
        return useSize(size);
      }));
}

void KernelBuilder::bindShape(FuseArg arg, Value value) {
  if (getTensorType(value).hasStaticShape())
    return;
  auto [sizes, dynamic] = decomposeMixedValues(useSizes(getShape(value)));
  BindShapeOp::create(prologue, arg, dynamic, sizes);
}

FuseArg KernelBuilder::useInput(Value value) {
  bool isNew = formed.inputs.insert(value);
  auto arg =
      InputAttr::get(steps.getContext(), getPosition(formed.inputs, value));
  if (isNew)
    bindShape(arg, value);
  return arg;
}

FuseArg KernelBuilder::useOutput(Value value) {
  bool isNew = formed.outputs.insert(value);
  auto arg =
      OutputAttr::get(steps.getContext(), getPosition(formed.outputs, value));
  if (isNew)
    bindShape(arg, value);
  return arg;
}

FuseArg KernelBuilder::useScalar(Value value) {
  return ScalarAttr::get(steps.getContext(),
                         getPosition(formed.scalars, value));
}

LocalAttr KernelBuilder::addLocal() {
  return LocalAttr::get(steps.getContext(), localCount++);
}

const KernelBuilder::Local &KernelBuilder::useLocal(Value value) {
  Local &local = locals.at(value);
  if (!local.arg) {
    local.arg = addLocal();
    auto builder = OpBuilder::atBlockEnd(local.block.getBody());
    WriteOp::create(builder, local.block.getLoc(), local.element, local.arg,
                    nullptr, ValueRange());
  }
  return local;
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

BlockOp KernelBuilder::addBlock(Location loc, ArrayRef<IndexExpr> extents) {
  return BlockOp::create(steps, loc, useSizes(extents));
}

/// Whether the host, or a node that is not among `nodes`, needs `value`.
static bool isOutput(TensorGraph &graph, ArrayRef<const Node *> nodes,
                     Value value) {
  return graph.mustBeStored(value) ||
         llvm::any_of(graph.getReaders(value), [&](const Node *reader) {
           return !llvm::is_contained(nodes, reader);
         });
}

KernelBuilder::Local KernelBuilder::addDefinition(OpResult value, bool isCopy) {
  Local local;
  local.factors = ElementBuilder::addBlock(
      *this, value.getLoc(), getShape(value),
      [&](ElementBuilder &block, const IndexList &at) {
        local.block = block.getBlock();
        local.element =
            isCopy ? block.get(value, at) : block.compute(value, at);
        if (isOutput(graph, nodes, value))
          block.write(local.element, useOutput(value), getShape(value), at);
      });
  return local;
}

void KernelBuilder::addUpdate(OpResult value) {
  Operation *update = value.getOwner();
  if (llvm::any_of(nodes, [&](const Node *other) {
        return other->values.front() != value &&
               (other->reads.contains(value) ||
                other->reads.contains(getUpdated(update)));
      }))
    refuse("the tensor is updated in place");
  noteOp(update);
  Value source = update->getOperand(0);
  ElementBuilder::addBlock(*this, update->getLoc(), getShape(source),
                           [&](ElementBuilder &block, const IndexList &at) {
                             Value element = block.get(source, at);
                             block.write(element, useOutput(value),
                                         getShape(value),
                                         block.placeInUpdated(update, at));
                           });
}

static Value combineTerms(ImplicitLocOpBuilder &builder,
                          const KindCombiner &combiner, ValueRange terms) {
  Value total;
  for (auto [term, element] : llvm::zip_equal(combiner.terms, terms)) {
    Value value = element;
    if (term.isSubtracted && isa<FloatType>(value.getType()))
      value = arith::NegFOp::create(builder, value);
    else if (term.isSubtracted)
      value = arith::SubIOp::create(
          builder,
          arith::ConstantOp::create(builder,
                                    builder.getZeroAttr(value.getType())),
          value);
    total = total ? vector::makeArithReduction(builder, builder.getLoc(),
                                               combiner.kind, total, value)
                  : value;
  }
  return total;
}

/// What one iteration contributes to each source of the reduction.
static SmallVector<Value> getContributions(ElementBuilder &block,
                                           const Accumulation &accumulation,
                                           const Combiner &combiner,
                                           const IndexList &loops) {
  ImplicitLocOpBuilder &builder = block.getBuilder();
  if (const auto *kind = std::get_if<KindCombiner>(&combiner)) {
    auto terms = llvm::map_to_vector(
        kind->terms, [](const KindCombiner::Term &term) { return term.value; });
    return {combineTerms(builder, *kind,
                         block.evaluate(accumulation.op, loops, terms))};
  }
  const auto &selection = std::get<SelectionCombiner>(combiner);
  SmallVector<Value> elements =
      block.evaluate(accumulation.op, loops, selection.elements);
  if (selection.onNaN != SelectionCombiner::OnNaN::NothingSpecial) {
    Value key = elements[selection.key];
    elements.push_back(
        arith::CmpFOp::create(builder, arith::CmpFPredicate::UNO, key, key));
  }
  return elements;
}

void KernelBuilder::addReduction(const Node &node) {
  Accumulation accumulation(node.values.front());
  linalg::LinalgOp op = accumulation.op;
  const auto *selection = std::get_if<SelectionCombiner>(&*node.combiner);
  bool hasFlag =
      selection && selection->onNaN != SelectionCombiner::OnNaN::NothingSpecial;
  auto addLocals = [&] {
    SmallVector<Attribute> args(accumulation.slots.size() + hasFlag);
    std::generate_n(args.begin(), args.size(), [&] { return addLocal(); });
    return args;
  };
  noteOp(op);

  // The result's dimensions come first, and then the loops that are reduced.
  IndexList shape = getShape(node.values.front());
  size_t rank = shape.size();
  for (unsigned loop : accumulation.freeLoops)
    shape.push_back(getLoopExtents(op)[loop]);
  SmallVector<Attribute> sources = addLocals();
  Factors factors = ElementBuilder::addBlock(
      *this, op.getLoc(), shape,
      [&](ElementBuilder &block, const IndexList &at) {
        IndexList loops =
            block.bindLoops(accumulation, ArrayRef(at).take_front(rank),
                            ArrayRef(at).drop_front(rank));
        for (auto [value, source] : llvm::zip_equal(
                 getContributions(block, accumulation, *node.combiner, loops),
                 sources))
          block.write(value, cast<FuseArg>(source));
      });

  SmallVector<int64_t> dims;
  Factors initFactors = factors;
  size_t count = 0;
  for (auto [dim, parts] : llvm::enumerate(initFactors)) {
    for (IndexExpr &part : parts) {
      if (dim >= rank) {
        dims.push_back(count);
        part = getAlgebra().constant(1);
      }
      ++count;
    }
  }
  factors.truncate(rank);

  SmallVector<Attribute> inits;
  for (unsigned slot : accumulation.slots) {
    Value init = accumulation.getInit(slot);
    if (TypedAttr constant = getSplat(init)) {
      inits.push_back(LiteralAttr::get(steps.getContext(), constant));
      continue;
    }
    ElementBuilder block(*this, op.getLoc(), initFactors);
    FuseArg local = addLocal();
    block.write(block.get(init, ArrayRef(block.getPoint()).take_front(rank)),
                local);
    inits.push_back(local);
  }
  if (hasFlag)
    inits.push_back(
        LiteralAttr::get(steps.getContext(), steps.getBoolAttr(false)));

  SmallVector<Attribute> dests = addLocals();
  auto reduce = ReduceOp::create(
      steps, op.getLoc(),
      selection ? nullptr
                : vector::CombiningKindAttr::get(
                      steps.getContext(),
                      std::get<KindCombiner>(*node.combiner).kind),
      selection ? steps.getUnitAttr() : nullptr, steps.getArrayAttr(sources),
      steps.getArrayAttr(inits), steps.getDenseI64ArrayAttr(dims),
      steps.getArrayAttr(dests));
  if (selection)
    selection->build(reduce.getCombiner(), accumulation);

  for (OpResult value : node.values) {
    size_t place = llvm::find(accumulation.slots, value.getResultNumber()) -
                   accumulation.slots.begin();
    Local local{factors, cast<FuseArg>(dests[place])};
    local.reducedDims = dims.size();
    if (selection && selection->onNaN == SelectionCombiner::OnNaN::Stops &&
        selection->key == place)
      local.isNaN = cast<FuseArg>(dests.back());
    locals[value] = local;
    if (isOutput(graph, nodes, value))
      addDefinition(value, /*isCopy=*/true);
  }
}

void KernelBuilder::addNode(const Node &node) {
  OpResult value = node.values.front();
  if (node.kind == Node::Kind::Reduction)
    return addReduction(node);
  if (node.kind == Node::Kind::Update)
    return addUpdate(value);
  // Every thread block of a larger result would run the whole loop.
  auto isLarger = [&](const Node *other) {
    Value result = other->values.front();
    return isOutput(graph, nodes, result) &&
           estimateSize(getAlgebra().product(getShape(result))) >
               estimateSize(getAlgebra().product(getShape(value)));
  };
  if (node.kind == Node::Kind::Loop && llvm::any_of(nodes, isLarger))
    refuse("a loop would be repeated");
  Local local = addDefinition(value, /*isCopy=*/false);
  locals[value] = local;
}

void KernelBuilder::finish() {
  KernelOp kernel = *formed.kernel;
  for (BlockOp block : llvm::make_early_inc_range(kernel.getOps<BlockOp>()))
    if (block.getOps<WriteOp>().empty())
      block.erase();
  kernel.getBody()->walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });

  auto getBufferTypes = [&](ArrayRef<Value> values) {
    return steps.getTypeArrayAttr(
        llvm::map_to_vector(values, [](Value value) -> Type {
          RankedTensorType type = getTensorType(value);
          return MemRefType::get(type.getShape(), type.getElementType());
        }));
  };
  kernel.setInputsAttr(getBufferTypes(formed.inputs.getArrayRef()));
  kernel.setOutputsAttr(getBufferTypes(formed.outputs.getArrayRef()));
  kernel.setScalarsAttr(
      steps.getTypeArrayAttr(ValueRange(formed.scalars.getArrayRef())));
}
