//===- TileEmitter.cpp - Scopes, order, and nodes that do not reduce ------===//

#include "TileEmitter.h"

#include "fuse-mlir/Analysis/AccessChecks.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;
using Role = TraceAxis::Role;

void fuse::emitTileKernel(Step &step) {
  KernelShell shell(step);
  ImplicitLocOpBuilder builder(step.kernel.getLoc(), shell.getEnd());
  Placement placement{nullptr, shell.getBlockId(), shell.getIndex(0)};
  if (getStaticChunks(step) != 1) {
    Value chunks = shell.getChunkCount();
    placement.inner = arith::RemUIOp::create(builder, placement.outer, chunks);
    placement.outer = arith::DivUIOp::create(builder, placement.outer, chunks);
  }
  placement.chunk = placement.inner;
  if (const Trace &trace = step.getTrace(); !trace.getBatch().is(0)) {
    const TraceAxis &outer = trace.getOuterAxis();
    IndexExpr count = outer.vectors.ceilDiv(step.getTiling()[outer].vectors);
    Value tiles = count.getConstant() ? shell.getIndex(*count.getConstant())
                                      : shell.getParameter(count);
    placement.batch = arith::DivUIOp::create(builder, placement.outer, tiles);
    placement.outer = arith::RemUIOp::create(builder, placement.outer, tiles);
  }
  TileEmitter(shell, step.getTrace(), step.getTiling(), placement,
              shell.getEnd())
      .emitPeeledEffects();
  shell.finish();
}

static unsigned getRank(const Walk &walk, const TilePlan &tiling) {
  bool hasInner = tiling.tiles.size() > 1;
  return 1 + (walk.outerWidth > 1) + hasInner +
         (hasInner && walk.innerWidth > 1);
}

TileEmitter::TileEmitter(KernelShell &shell, Trace &trace,
                         const TilePlan &tiling, Placement placement,
                         Operation *cursor)
    : shell(shell), trace(trace), tiling(tiling),
      builder(cursor->getLoc(), getRank(trace.getWalk(), tiling)),
      indexType(trace.getIndexType()), placement(placement),
      pendingEffects(trace.getEffects()) {
  scopes.push_back({nullptr, nullptr, cursor});
}

void TileEmitter::emitEffects() {
  // Stage by stage, so that nothing is loaded long before it is needed.
  unsigned stages = 0;
  for (TraceNode *node : trace.getLiveNodes())
    stages = std::max(stages, node->stage);
  for (unsigned stage = 1; stage <= stages + 1; ++stage) {
    SmallVector<TraceNode *> batch = takeEffects(stage);
    for (TraceNode *node : trace.getLiveNodes())
      if (node->stage == stage && node->getReducedAxis() && findScope(*node))
        batch.push_back(node);
    emit(batch);
  }
  emitRemainingEffects();
}

void TileEmitter::emitPeeledEffects() {
  TileEmitter whole = *this;
  Value isWhole;
  for (const TraceAxis &axis : trace.getAxes()) {
    if (isLooped(axis) || !needsPeeling(axis))
      continue;
    Value count = evaluate(countWholeTiles(axis));
    moveTo(0, trace.getModel().getKernel().getLoc());
    // If only the last tile is ragged, LLVM then knows which of its masks hold.
    bool isOuter = axis.role == Role::Outer;
    bool leavesOne = isOuter && axis.vectors.ceilDiv(tiling[axis].vectors) ==
                                    countWholeTiles(axis) + 1;
    Value fits = arith::CmpIOp::create(
        builder,
        leavesOne ? arith::CmpIPredicate::ne : arith::CmpIPredicate::slt,
        isOuter ? placement.outer : placement.inner, count);
    isWhole = isWhole ? arith::AndIOp::create(builder, isWhole, fits) : fits;
    whole.wholeAxes.push_back(&axis);
  }
  if (!isWhole)
    return emitEffects();
  auto branch = scf::IfOp::create(builder, isWhole, /*withElseRegion=*/true);
  whole.scopes.front().cursor = branch.thenYield();
  whole.emitEffects();
  scopes.front().cursor = branch.elseYield();
  isRemainder = true;
  emitEffects();
}

Value TileEmitter::evaluate(TraceNode *node) {
  emit(node);
  return get(node);
}

void TileEmitter::define(TraceNode *node, Value value) {
  scopes[*findScope(*node)].values[node] = {value};
}

void TileEmitter::define(TraceNode *node, TypedAttr constant) {
  moveTo(*findScope(*node), node->loc);
  define(node, builder.constant(constant));
}

Value TileEmitter::evaluateMatrix(TraceNode *node, TraceNode *mask,
                                  TypedAttr fill) {
  Value tile = evaluate(node);
  Value isInside = mask ? evaluate(mask) : nullptr;
  moveTo(scopes.size() - 1, node->loc);
  if (mask)
    tile = builder.select(isInside, tile, builder.constant(fill));
  TileShape shape = getFullShape();
  int64_t rows = shape[0] * trace.getOuterAxis().width;
  return builder.reshape(builder.broadcast(tile, shape),
                         {rows, llvm::product_of(shape) / rows});
}

void TileEmitter::defineMatrix(TraceNode *node, Value matrix) {
  TileShape shape = getFullShape();
  if (cast<TensorType>(matrix.getType()).getDimSize(1) == 1)
    llvm::fill(llvm::drop_begin(shape), 1);
  moveTo(scopes.size() - 1, node->loc);
  define(node, builder.reshape(matrix, shape));
}

void TileEmitter::enter(const TraceAxis &axis, Value index, Operation *cursor) {
  builder.setInsertionPoint(cursor);
  Value position = builder.createOrFold<arith::MulIOp>(
      index, builder.constant(indexType, tiling[axis].vectors),
      arith::IntegerOverflowFlags::nsw);
  scopes.push_back({&axis, position, cursor});
}

//===----------------------------------------------------------------------===//
// Scopes and shapes
//===----------------------------------------------------------------------===//

bool TileEmitter::isLooped(const TraceAxis &axis) const {
  return axis.role == Role::Serial || tiling[axis].isLooped;
}

IndexExpr TileEmitter::countWholeTiles(const TraceAxis &axis) const {
  return axis.wholeVectors.floorDiv(tiling[axis].vectors);
}

bool TileEmitter::needsPeeling(const TraceAxis &axis) const {
  return tiling[axis].isPeeled && !isRemainder && !isExact(axis) &&
         !countWholeTiles(axis).is(0);
}

bool TileEmitter::isExact(const TraceAxis &axis) const {
  if (llvm::is_contained(wholeAxes, &axis))
    return true;
  int64_t vectors = tiling[axis].vectors;
  if (!coversExactly(axis, vectors))
    return false;
  if (axis.role == Role::Outer || isLooped(axis) || shell.getStep().product)
    return true;
  // The chunks have to cover the longest of the axes that share them.
  std::optional<int64_t> chunks = getStaticChunks(shell.getStep());
  return chunks && axis.vectors.is(*chunks * vectors);
}

std::optional<size_t> TileEmitter::findScope(const TraceNode &node) const {
  size_t innermost = 0;
  for (const TraceAxis &axis : trace.getAxes()) {
    if (!node.variables.hasAny(axis) || !isLooped(axis))
      continue;
    const auto *scope = llvm::find_if(
        scopes, [&](const Scope &open) { return open.axis == &axis; });
    if (scope == scopes.end())
      return std::nullopt;
    innermost = std::max<size_t>(innermost, scope - scopes.begin());
  }
  return innermost;
}

TileEmitter::Values *TileEmitter::lookup(TraceNode *node) {
  DenseMap<TraceNode *, Values> &values = scopes[*findScope(*node)].values;
  auto found = values.find(node);
  return found == values.end() ? nullptr : &found->second;
}

SmallVector<Value> TileEmitter::get(Nodes nodes) {
  return llvm::map_to_vector(nodes, [&](TraceNode *node) { return get(node); });
}

Value TileEmitter::getMask(const TraceNode &node) {
  Value mask = node.mask ? get(node.mask) : nullptr;
  return mask && !matchPattern(mask, m_One()) ? mask : nullptr;
}

void TileEmitter::moveTo(size_t scope, Location loc) {
  builder.setInsertionPoint(scopes[scope].cursor);
  builder.setLoc(loc);
}

unsigned TileEmitter::getDim(const TraceAxis &axis, bool isLane) const {
  return (axis.role == Role::Outer ? 0 : 1 + (trace.getWalk().outerWidth > 1)) +
         isLane;
}

TileShape TileEmitter::getShape(const TraceNode &node) const {
  TileShape shape = builder.getShape({});
  for (auto [axis, tile] : tiling.tiles) {
    if (node.variables.hasVector(*axis))
      shape[getDim(*axis, false)] = tile.vectors;
    if (node.variables.hasLane(*axis))
      shape[getDim(*axis, true)] = axis->width;
  }
  return shape;
}

TileShape TileEmitter::getFullShape() const {
  return extend(extend(builder.getShape({}), trace.getOuterAxis()),
                trace.getInnerAxis());
}

TileShape TileEmitter::extend(TileShape shape, const TraceAxis &axis) const {
  shape[getDim(axis, false)] = tiling[axis].vectors;
  if (axis.width > 1)
    shape[getDim(axis, true)] = axis.width;
  return shape;
}

//===----------------------------------------------------------------------===//
// Order
//===----------------------------------------------------------------------===//

void TileEmitter::emit(Nodes targets) {
  auto isLoop = [&](TraceNode *node) {
    return node->getReducedAxis() && isLooped(*node->getReducedAxis());
  };
  auto collect = [&](Nodes roots) {
    SetVector<TraceNode *> needed;
    auto need = [&](TraceNode *node) {
      if (node && !lookup(node))
        needed.insert(node);
    };
    llvm::for_each(roots, need);
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows.
    for (size_t i = 0; i < needed.size(); ++i) {
      TraceNode *node = needed[i];
      const auto *inBounds = node->as<traced::InBounds>();
      if (isLoop(node) || (inBounds && isExact(*inBounds->axis)))
        continue;
      llvm::for_each(node->operands, need);
      need(node->mask);
    }
    SmallVector<TraceNode *> sorted = llvm::to_vector(needed);
    llvm::sort(sorted,
               [](TraceNode *a, TraceNode *b) { return a->id < b->id; });
    return sorted;
  };

  SmallVector<TraceNode *> all = collect(targets);
  SmallVector<TraceNode *> early =
      collect(llvm::filter_to_vector(all, std::mem_fn(&TraceNode::isLoad)));
  for (TraceNode *node : llvm::concat<TraceNode *>(early, all)) {
    if (lookup(node))
      continue;
    if (isLoop(node)) {
      emitLoopedReductions(*node);
      continue;
    }
    size_t scope = *findScope(*node);
    moveTo(scope, node->loc);
    scopes[scope].values[node] = emitNode(*node);
  }
}

SmallVector<TraceNode *> TileEmitter::takeEffects(unsigned stage) {
  SmallVector<TraceNode *> ready;
  llvm::erase_if(pendingEffects, [&](TraceNode *effect) {
    bool isReady =
        effect->stage < stage && findScope(*effect) == scopes.size() - 1;
    if (isReady)
      ready.push_back(effect);
    return isReady;
  });
  return ready;
}

/// Opens loops for the effects that no reduction's loop has taken along.
void TileEmitter::emitRemainingEffects() {
  emit(takeEffects(UINT_MAX));
  for (const TraceAxis &axis : trace.getAxes()) {
    auto isNext = [&](TraceNode *effect) {
      for (const TraceAxis &other : trace.getAxes())
        if (effect->variables.hasAny(other) && isLooped(other) &&
            llvm::none_of(scopes, [&](Scope &s) { return s.axis == &other; }))
          return &other == &axis;
      return false;
    };
    if (llvm::any_of(pendingEffects, isNext))
      emitLoop(axis, {}, [&](ValueRange) {
        // Effects that do not vary along this axis must not depend on its loop.
        SmallVector<TraceNode *> others;
        llvm::erase_if(pendingEffects, [&](TraceNode *effect) {
          if (!effect->variables.hasAny(axis))
            others.push_back(effect);
          return !effect->variables.hasAny(axis);
        });
        emitRemainingEffects();
        pendingEffects.append(others);
        return SmallVector<Value>();
      });
  }
}

//===----------------------------------------------------------------------===//
// Nodes
//===----------------------------------------------------------------------===//

TileEmitter::Values TileEmitter::emitNode(TraceNode &node) {
  if (const auto *apply = node.as<traced::Apply>()) {
    SmallVector<Value> operands = get(node.operands);
    if (node.is<arith::SelectOp>())
      return {builder.select(operands[0], operands[1], operands[2])};
    return Values(builder
                      .apply(apply->name, apply->attributes.getValue(),
                             node.types, operands)
                      ->getResults());
  }
  if (const auto *access = node.as<traced::Access>())
    return emitAccess(node, *access);
  if (const auto *guarded = node.as<traced::Guarded>())
    return emitGuarded(node, *guarded);
  if (const auto *variable = node.as<traced::Variable>()) {
    const TraceAxis &axis = *variable->axis;
    return {variable->isLane
                ? builder.iota(indexType, getDim(axis, true), axis.width)
                : emitVector(axis, /*stride=*/1)};
  }
  if (const auto *inBounds = node.as<traced::InBounds>())
    return {isExact(*inBounds->axis)
                ? builder.constant(builder.getBoolAttr(true))
                : get(node.operands[0])};
  if (const auto *result = node.as<traced::Result>())
    return {(*lookup(node.operands[0]))[result->index]};
  if (const auto *size = node.as<traced::Size>())
    return {
        shell.getParameter(trace.getModel().getAlgebra().atom(size->symbol))};
  if (const auto *scalar = node.as<traced::Scalar>())
    return {shell.getScalar(scalar->position)};
  if (node.as<traced::Batch>())
    return {placement.batch};
  if (node.as<traced::Chunk>())
    return {placement.chunk};
  if (node.as<traced::ChunkCount>())
    return {shell.getChunkCount()};
  return finishReduction(node, stepReduction(node, startReduction(node)));
}

Value TileEmitter::emitVector(const TraceAxis &axis, int64_t stride) {
  constexpr auto noWrap = arith::IntegerOverflowFlags::nsw;
  int64_t vectors = tiling[axis].vectors;
  Value first, span;
  if (isLooped(axis)) {
    const Scope &scope = *llvm::find_if(
        scopes, [&](const Scope &open) { return open.axis == &axis; });
    first = scope.position;
    span = scope.span;
  } else if (axis.role == Role::Tile) {
    first = builder.constant(indexType, 0);
  } else {
    first = builder.createOrFold<arith::MulIOp>(
        axis.role == Role::Outer ? placement.outer : placement.inner,
        builder.constant(indexType, vectors), noWrap);
  }
  if (vectors == stride)
    return first;
  Value steps =
      countStretches(axis) > 1
          ? emitStretchOffsets(axis, span)
          : builder.iota(indexType, getDim(axis, false), vectors / stride);
  if (stride > 1)
    steps = builder.apply<arith::MulIOp>(
        indexType, {steps, builder.constant(indexType, stride)});
  if (matchPattern(first, m_Zero()))
    return steps;
  return arith::AddIOp::create(
      builder, builder.broadcast(first, builder.getShape(steps)), steps,
      noWrap);
}

static Value emitScalarLoad(ImplicitLocOpBuilder &builder,
                            const DeviceCheck *check, Value buffer,
                            ValueRange coordinates) {
  for (unsigned dim : check ? ArrayRef(check->dims) : ArrayRef<unsigned>()) {
    cf::AssertOp pattern = check->assertion;
    Value inside = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::ult, coordinates[dim],
        builder.createOrFold<memref::DimOp>(buffer, dim));
    cf::AssertOp::create(builder, pattern.getLoc(), inside, pattern.getMsg());
  }
  return memref::LoadOp::create(builder, buffer, coordinates);
}

TileEmitter::Values TileEmitter::emitGuarded(const TraceNode &node,
                                             const traced::Guarded &guarded) {
  SmallVector<Value> inputs = get(node.operands);
  Value mask = getMask(node);
  inputs.push_back(mask);
  TileShape shape = builder.getShape(inputs);
  inputs.pop_back();
  for (Value &input : inputs)
    input = builder.broadcast(input, shape);
  auto types = llvm::map_to_vector(node.types, [&](Type element) {
    return Type(RankedTensorType::get(shape, element));
  });
  auto map = MapOp::create(builder, types, inputs,
                           mask ? builder.broadcast(mask, shape) : nullptr);

  Block *body = builder.createBlock(&map.getBody());
  for (Value input : inputs)
    body->addArgument(getElementTypeOrSelf(input), node.loc);
  IRMapping mapping;
  mapping.map(guarded.used, body->getArguments());
  YieldOp::create(builder, builder.clone(*guarded.op, mapping)->getResults());

  DenseMap<Operation *, const DeviceCheck *> checks;
  guarded.op->walk([&](ReadOp read) {
    checks[mapping.lookup(read.getOperation())] =
        trace.getModel().getChecks().getDeviceCheck(read);
  });
  ValueRange point = body->getArguments().drop_front(guarded.used.size());
  body->walk([&](Operation *op) {
    builder.setInsertionPoint(op);
    auto expand = [&](AffineMap affineMap, ValueRange operands) {
      return *affine::expandAffineMap(builder, op->getLoc(), affineMap,
                                      operands);
    };
    Value replacement;
    if (auto index = dyn_cast<IndexOp>(op))
      replacement = point[index.getDimension()];
    else if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
      replacement = expand(apply.getMap(), apply.getOperands()).front();
    else if (auto read = dyn_cast<ReadOp>(op))
      replacement = emitScalarLoad(
          builder, checks.lookup(read),
          shell.getBuffer(cast<InputAttr>(read.getSource()).getPosition()),
          expand(*read.getMap(), llvm::to_vector(llvm::concat<Value>(
                                     point, read.getSymbols()))));
    if (replacement) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
  return Values(map.getResults());
}
