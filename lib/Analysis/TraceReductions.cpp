//===- TraceReductions.cpp - Tracing reductions and matmuls ---------------===//
//
// A reduction gets the tile's inner axis if it may be taken in parallel and
// its result varies along the outer axis only. Any other is a serial loop,
// which is right for every combiner and at every depth.
//
//===----------------------------------------------------------------------===//

#include "Tracer.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::fuse;
using Kind = vector::CombiningKind;

Tracer::Nodes Tracer::traceReduction(Operation *step,
                                     const IndexList &coordinates,
                                     TraceNode *condition) {
  Nodes &results = reductions[{step, coordinates, condition}];
  llvm::SaveAndRestore location(trace.loc, step->getLoc());
  if (!results.empty())
    return results;
  if (auto matmul = dyn_cast<MatmulOp>(step))
    return results = {traceMatmul(matmul, coordinates, condition)};
  return results = traceReduce(cast<ReduceOp>(step), coordinates, condition);
}

/// Picks the axis that runs over `dims`, and gives the `point` and `condition`
/// of its terms.
const TraceAxis &Tracer::enterAxis(Operation *step, ArrayRef<unsigned> dims,
                                   IndexList &point, TraceNode *&condition,
                                   bool isAssociative) {
  VariableSet outside = condition ? condition->variables : VariableSet();
  for (IndexExpr coordinate : point)
    outside |= trace.getVariables(coordinate);
  unsigned depth = 1;
  for (const TraceAxis &axis : trace.getAxes())
    if (outside.hasAny(axis))
      depth = std::max(depth, axis.depth + 1);

  DimOrder looped(dims);
  if (std::optional<unsigned> dim = findUnrolled(step, dims)) {
    point[*dim] = algebra.constant(0);
    llvm::erase(looped, *dim);
  }
  bool isTiled = isAssociative && depth == 1 && trace.walk.sweep == Sweep::Tile;
  const TraceAxis &axis =
      trace.getAxis(isTiled ? TraceAxis::Role::Tile : TraceAxis::Role::Serial,
                    depth, getExtent(step, looped));
  if (axis.hasClasses)
    shiftToRows(step, point, std::exchange(condition, touchesRow()));
  place(point, step, looped, axis);
  trace.reducedAxes.emplace_back(step, &axis);
  return axis;
}

/// Long sums and products of 16-bit floats lose every digit in their own type.
static Type getAccumulatorType(Kind kind, Type element) {
  bool rounds = kind == Kind::ADD || kind == Kind::MUL;
  return rounds && (element.isF16() || element.isBF16())
             ? Float32Type::get(element.getContext())
             : element;
}

/// Stores one chunk's sums, and returns the total of all chunks'.
TraceNode *Tracer::splitProduct(TraceNode *partial) {
  Type type = partial->getType();
  unsigned scratch = model.getBuffers().size();
  trace.scratchTypes = {type};
  const TraceAxis &chunks = trace.getAxis(
      TraceAxis::Role::Serial, 2, algebra.constant(trace.walk.productChunks));
  auto getAddress = [&](IndexExpr chunk) {
    const TraceAxis &rows = trace.getOuterAxis();
    const TraceAxis &columns = trace.getInnerAxis();
    return algebra.linearize(
        {chunk, trace.batch, rows.position, columns.position},
        {chunks.extent, trace.assume(trace.walk.batchExtent), rows.extent,
         columns.extent});
  };
  partialStores = {
      access(scratch, type, getAddress(trace.chunk), nullptr, partial)};
  return trace.add(traced::Reduce{&chunks, Kind::ADD, nullptr}, type,
                   {access(scratch, type, getAddress(chunks.position), nullptr),
                    trace.constant(getIdentity(Kind::ADD, type))});
}

/// Stands a Given in for the reduction at `site`, and adds `init` to a sum.
TraceNode *Tracer::give(ReductionSite &site, TraceNode *init) {
  Type type = init->getType();
  VariableSet variables = site.node->variables;
  site.node = trace.add(traced::Given{site.step}, type, {});
  site.node->variables = variables;
  TraceNode *result =
      trace.walk.productChunks ? splitProduct(site.node) : site.node;
  if (site.kind != Kind::ADD || site.init->isZero())
    return result;
  return isa<FloatType>(type)
             ? trace.apply<arith::AddFOp>(type, {result, init})
             : trace.apply<arith::AddIOp>(type, {result, init});
}

bool Tracer::isSplit(const TraceAxis &axis) const {
  return trace.walk.phase != Phase::Whole && axis.role == TraceAxis::Role::Tile;
}

const TraceAxis &Tracer::getChunkAxis() {
  return trace.getAxis(TraceAxis::Role::Tile, 1, trace.chunkCount);
}

TraceNode *Tracer::handOver(TraceNode *partial, TraceNode *condition) {
  Type type = partial->getType();
  const TraceAxis &outer = trace.getOuterAxis();
  unsigned scratch = model.getBuffers().size() + trace.scratchTypes.size();
  trace.scratchTypes.push_back(type);
  auto getAddress = [&](IndexExpr chunk) {
    return chunk * outer.extent + outer.position;
  };
  // A result that is not needed is undefined. A condition that needs a total
  // masks no term, or `isSplittable` would have refused.
  if (condition && condition->stage > 0)
    condition = nullptr;
  partialStores.push_back(access(scratch, type, getAddress(trace.chunk),
                                 trace.walk.strips ? ownsResult() : condition,
                                 partial));
  if (trace.walk.phase == Phase::Partial)
    return partial;
  return access(scratch, type, getAddress(getChunkAxis().position), condition);
}

std::optional<unsigned> Tracer::findUnrolled(Operation *step,
                                             ArrayRef<unsigned> dims) {
  // The widest window that is common in image models.
  constexpr int64_t longest = 11;
  auto reduce = dyn_cast<ReduceOp>(step);
  if (!trace.walk.unrolls || trace.walk.sweep != Sweep::Grid || !reduce ||
      !reduce.getKind() || dims.empty())
    return std::nullopt;
  // The windows of a stack overlap in their columns.
  if (trace.walk.stack && dims.size() > 1)
    dims = dims.drop_back();
  unsigned dim = dims.back();
  int64_t length = getExtent(step, dim).getConstant().value_or(0);
  return length > 1 && length <= longest ? std::optional(dim) : std::nullopt;
}

TraceNode *Tracer::reduceByKind(ReductionSite site, ArrayRef<unsigned> dims) {
  const TraceAxis &axis = *site.axis;
  Kind kind = site.kind;
  Type type = getAccumulatorType(kind, site.init->getType());
  TraceNode *element = trace.convert(site.term, type);
  if (std::optional<unsigned> dim = findUnrolled(site.step, dims)) {
    IndexList point = site.point;
    for (int64_t place :
         llvm::seq(1L, *getExtent(site.step, *dim).getConstant())) {
      point[*dim] = algebra.constant(place);
      element = trace.combine(
          kind, element,
          trace.convert(traceTerm(site.step, point, site.condition), type));
    }
  }
  const TraceAxis *reduced = &axis;
  TraceNode *identity = trace.constant(getIdentity(kind, type));
  TraceNode *edges = nullptr;
  if (axis.edges) {
    IndexList point = site.point;
    place(point, site.step, dims, *axis.edges);
    edges = trace.apply<arith::SelectOp>(
        type, {axis.edges->inBounds,
               trace.convert(traceTerm(site.step, point, site.condition), type),
               identity});
  }
  auto reduceFrom = [&](TraceNode *start) {
    Nodes operands = {element, start};
    if (reduced->edges)
      operands.push_back(edges);
    if (reduced->hasClasses)
      operands.append(placeTotals());
    return trace.add(traced::Reduce{reduced, kind, nullptr}, type, operands,
                     reduced->inBounds);
  };

  if (isSplit(axis)) {
    element = handOver(reduceFrom(identity), site.condition);
    if (trace.walk.phase == Phase::Combine)
      reduced = &getChunkAxis();
  }
  TraceNode *init = trace.convert(site.init, type);
  TraceNode *result = site.node = reduceFrom(init);
  if (llvm::is_contained(trace.walk.givens, site.step))
    result = give(site, init);
  trace.sites.push_back(site);
  return trace.convert(result, site.init->getType());
}

/// Shares the effects between the two launches of a split reduction. Those
/// along the reduced axis go with the first, which reads it.
void Tracer::selectPhase() {
  Phase phase = trace.walk.phase;
  if (phase == Phase::Whole)
    return;
  llvm::erase_if(trace.effects, [&](TraceNode *effect) {
    // An assertion on a row's class is along the rows, and does not show it.
    if (trace.walk.strips && effect->stage == 0 &&
        effect->as<traced::Guarded>())
      return false;
    return (!trace.walk.productChunks && trace.getTiledAxis(*effect)) !=
           (phase == Phase::Partial);
  });
  if (phase == Phase::Partial)
    trace.effects.append(partialStores);
}

TraceNode *Tracer::fold(const TraceAxis &axis, Block &combiner,
                        const Nodes &elements, const Nodes &inits,
                        TraceNode *condition) {
  // Any accumulator may come to depend on any operand, or on their mask.
  VariableSet variables;
  variables.add(axis, /*lane=*/false);
  unsigned stage = 0;
  for (TraceNode *operand : llvm::concat<TraceNode *const>(elements, inits)) {
    variables |= operand->variables;
    stage = std::max(stage, operand->stage);
  }
  if (TraceNode *mask = trace.getMask(variables, condition))
    variables |= mask->variables;

  Nodes accumulators = llvm::map_to_vector(inits, [&](TraceNode *init) {
    TraceNode *node = trace.add(traced::Accumulator{}, init->getType(), {});
    node->variables = variables;
    node->stage = stage;
    return node;
  });
  Frame frame;
  frame.condition = condition;
  for (auto [argument, node] :
       llvm::zip_equal(combiner.getArguments(),
                       llvm::concat<TraceNode *const>(accumulators, elements)))
    frame.nodes[argument] = node;
  size_t firstAssertion = trace.effects.size();
  traceBody(combiner, frame);

  Nodes operands =
      llvm::map_to_vector(combiner.getTerminator()->getOperands(),
                          [&](Value next) { return getNode(next, frame); });
  operands.append(inits);
  operands.append(trace.effects.begin() + firstAssertion, trace.effects.end());
  trace.effects.truncate(firstAssertion);
  TraceNode *loop =
      trace.add(traced::Fold{&axis, accumulators},
                combiner.getTerminator()->getOperandTypes(), operands);
  loop->variables |= variables;
  loop->variables.remove(axis);
  loop->stage = stage + 1;
  return loop;
}

TraceNode *Tracer::reduceInOrder(const TraceAxis &axis, Region &combiner,
                                 Nodes elements, Nodes inits,
                                 TraceNode *condition) {
  Builder builder(combiner.getContext());
  auto types = llvm::to_vector(combiner.front().back().getOperandTypes());
  types.push_back(builder.getI1Type());
  elements.push_back(axis.inBounds);
  inits.push_back(trace.constant(builder.getBoolAttr(true)));
  auto reduceFrom = [&](const TraceAxis &along, const Nodes &starts) {
    return trace.add(
        traced::Reduce{&along, std::nullopt, &combiner}, types,
        llvm::to_vector(llvm::concat<TraceNode *const>(elements, starts)));
  };
  if (!isSplit(axis))
    return reduceFrom(axis, inits);

  Nodes nothing = llvm::map_to_vector(types, [&](Type type) {
    return trace.constant(builder.getZeroAttr(type));
  });
  TraceNode *partial = reduceFrom(axis, nothing);
  for (auto [index, element] : llvm::enumerate(elements))
    element = handOver(trace.getResult(partial, index), condition);
  if (trace.walk.phase == Phase::Partial)
    return partial;
  elements.back() = trace.both(getChunkAxis().inBounds, elements.back());
  return reduceFrom(getChunkAxis(), inits);
}

Tracer::Nodes Tracer::traceReduce(ReduceOp reduce, IndexList point,
                                  TraceNode *condition) {
  auto getElements = [&](ArrayAttr args) {
    return llvm::map_to_vector(args.getAsRange<FuseArg>(), [&](FuseArg arg) {
      return getBroadcastElement(arg, point, condition);
    });
  };
  Nodes inits = reduce.getInits() ? getElements(*reduce.getInits()) : Nodes();
  auto dims = llvm::filter_to_vector(model.getOrder(reduce), [&](unsigned dim) {
    return llvm::is_contained(reduce.getDims(), dim);
  });

  // Over nothing, addresses collapse to constants that no mask would cover.
  bool isEmpty = getExtent(reduce, dims).is(0);
  if (isEmpty && !inits.empty())
    return inits;
  std::optional<Kind> kind = reduce.getKind();
  const TraceAxis &axis = enterAxis(reduce, dims, point, condition,
                                    kind || reduce.getAssociative());
  Nodes elements = getElements(reduce.getSources());

  if (kind) {
    Type type = elements[0]->getType();
    if (inits.empty())
      inits = {trace.constant(*kind == Kind::ADD
                                  ? Builder(type.getContext()).getZeroAttr(type)
                                  : getIdentity(*kind, type))};
    return {isEmpty ? inits[0]
                    : reduceByKind({reduce, point, &axis, *kind, elements[0],
                                    inits[0], condition},
                                   dims)};
  }

  TraceNode *results =
      axis.role == TraceAxis::Role::Serial
          ? fold(axis, reduce.getCombiner().front(), elements, inits, condition)
          : reduceInOrder(axis, reduce.getCombiner(), elements, inits,
                          condition);
  return llvm::map_to_vector(
      llvm::seq<unsigned>(inits.size()),
      [&](unsigned i) { return trace.getResult(results, i); });
}

TraceNode *Tracer::getMatmulOperand(Attribute operand, const IndexList &point,
                                    TraceNode *condition) {
  auto quantized = dyn_cast<QuantizedAttr>(operand);
  if (!quantized)
    return getBroadcastElement(cast<FuseArg>(operand), point, condition);

  IndexList at = model.broadcast(operand, point);
  IndexList scaleAt(model.getShape(quantized.getScales()).size(),
                    algebra.constant(0));
  for (auto [dim, block] : llvm::enumerate(quantized.getBlock()))
    scaleAt[dim] = at[dim].floorDiv(block);
  TraceNode *scale = getElement(quantized.getScales(), scaleAt, condition);

  // Shift the value to the top of its word, and back down with its sign.
  int64_t bits = quantized.getBits();
  IndexExpr &packed = at[quantized.getPackedDim()];
  IndexExpr slot = packed.mod(32 / bits);
  packed = packed.floorDiv(32 / bits);
  TraceNode *word = getElement(quantized.getData(), at, condition);
  Type i32 = word->getType();
  TraceNode *top = trace.apply<arith::ShLIOp>(
      i32, {word, trace.convert(trace.lower(slot * -bits + (32 - bits)), i32)});
  TraceNode *value = trace.apply<arith::ShRSIOp>(
      i32, {top, trace.constant(IntegerAttr::get(i32, 32 - bits))});
  Type real = scale->getType();
  return trace.apply<arith::MulFOp>(
      real, {trace.apply<arith::SIToFPOp>(real, value), scale});
}

TraceNode *Tracer::widen(Attribute operand, TraceNode *element, Type type) {
  auto input = dyn_cast<InputAttr>(operand);
  Type stored =
      input ? getElementTypeOrSelf(
                  model.getKernel().getInputTypes()[input.getPosition()])
            : element->getType();
  return stored.isUnsignedInteger() &&
                 stored.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth()
             ? trace.apply<arith::ExtUIOp>(type, element)
             : trace.convert(element, type);
}

TraceNode *Tracer::traceMatmul(MatmulOp matmul, IndexList point,
                               TraceNode *condition) {
  Type type = matmul.getElementType();
  TraceNode *init =
      matmul.getAcc()
          ? widen(*matmul.getAcc(),
                  getBroadcastElement(*matmul.getAcc(), point, condition), type)
          : trace.constant(Builder(type.getContext()).getZeroAttr(type));
  unsigned kDim = point.size();
  if (getExtent(matmul, kDim).is(0))
    return init;
  point.push_back(algebra.constant(0));
  const TraceAxis &axis =
      enterAxis(matmul, kDim, point, condition, /*isAssociative=*/true);

  return reduceByKind({matmul, point, &axis, Kind::ADD,
                       traceTerm(matmul, point, condition), init, condition},
                      kDim);
}

TraceNode *Tracer::traceTerm(Operation *step, const IndexList &point,
                             TraceNode *condition) {
  if (auto reduce = dyn_cast<ReduceOp>(step))
    return getBroadcastElement(cast<FuseArg>(reduce.getSources()[0]), point,
                               condition);
  auto matmul = cast<MatmulOp>(step);
  Type type = matmul.getElementType();
  Type wide = getAccumulatorType(Kind::ADD, type);
  auto getOperand = [&](Attribute operand, IndexExpr row, IndexExpr column) {
    IndexList at(ArrayRef(point).drop_back(3));
    at.append({row, column});
    return trace.convert(
        widen(operand, getMatmulOperand(operand, at, condition), type), wide);
  };
  Nodes factors = {getOperand(matmul.getLhs(), point.end()[-3], point.back()),
                   getOperand(matmul.getRhs(), point.back(), point.end()[-2])};
  return isa<FloatType>(type) ? trace.apply<arith::MulFOp>(wide, factors)
                              : trace.apply<arith::MulIOp>(wide, factors);
}

void Tracer::traceFactor(const Factor &factor) {
  const TraceAxis &inner =
      trace.getAxis(trace.walk.sweep == Sweep::Tile ? TraceAxis::Role::Tile
                                                    : TraceAxis::Role::Grid,
                    1, trace.assume(factor.inner.getAtom()->bound));
  auto rename = [&](const IndexAtom *symbol) {
    if (symbol == factor.batch.getAtom())
      return trace.batch;
    if (symbol == factor.outer.getAtom())
      return trace.getOuterAxis().position;
    if (symbol == factor.inner.getAtom())
      return inner.position;
    return symbol->bound ? algebra.constant(0)
                         : trace.assume(algebra.atom(symbol));
  };
  IndexList point = llvm::map_to_vector<4>(
      factor.point, [&](IndexExpr expr) { return expr.substitute(rename); });
  trace.loc = factor.step->getLoc();
  TraceNode *value =
      traceTerm(factor.step, point, nullptr)->operands[factor.operand];
  trace.factor = value->getType().getIntOrFloatBitWidth() >
                         factor.type.getIntOrFloatBitWidth()
                     ? value->operands[0]
                     : trace.convert(value, factor.type);
}
