//===- TileReductions.cpp - Reductions and their loops --------------------===//
//
// Every reduction starts a state, steps it by one tile, and finishes it. Along
// a looped axis the step is the loop's body; otherwise it runs once.
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "OnlineSum.h"
#include "fuse-mlir/Analysis/Softmax.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;
using Role = TraceAxis::Role;

namespace {
/// The operands of a Reduce or a Fold, by what they are for.
struct Operands {
  explicit Operands(const TraceNode &node)
      : starts(ArrayRef(node.operands)
                   .drop_front(node.types.size())
                   .take_front(node.types.size())),
        stepped(ArrayRef(node.operands).take_front(node.types.size())) {
    stepped.append(node.operands.begin() + stepped.size() + starts.size(),
                   node.operands.end());
    if (node.getReducedAxis()->edges)
      edges = stepped.pop_back_val();
    if (node.mask)
      stepped.push_back(node.mask);
  }

  ArrayRef<TraceNode *> starts;
  /// All that a step needs, beginning with the elements.
  SmallVector<TraceNode *> stepped;
  /// The elements of the axis's edges, if it has them.
  TraceNode *edges = nullptr;
};
} // namespace

SmallVector<Value> TileEmitter::emitLoop(const TraceAxis &axis,
                                         ArrayRef<Value> starts,
                                         LoopBody body) {
  assert(!llvm::is_contained(wholeAxes, &axis) &&
         "a loop that is hoisted from a peeled one would lose its masks");
  Value end = evaluate(axis.vectors);
  Value wholeEnd = needsPeeling(axis)
                       ? evaluate(countWholeTiles(axis) * tiling[axis].vectors)
                       : nullptr;
  size_t parent = scopes.size() - 1;
  Location loc = trace.getModel().getKernel().getLoc();
  moveTo(parent, loc);
  Value stride = builder.constant(indexType, tiling[axis].vectors);
  Value begin = builder.constant(indexType, 0);
  Value span;
  bool isTail = &axis == trace.getOuterAxis().edges;
  if (isTail ||
      (axis.role == Role::Grid && axis.vectors.is(tiling[axis].vectors))) {
    // The first of the thread blocks that share the axis takes the only step.
    // In this form, no loop is left of it.
    Value isFirst = arith::CmpIOp::create(
        builder, arith::CmpIPredicate::eq,
        isTail ? placement.outer : placement.chunk, begin);
    end = builder.select(isFirst, end, begin);
  } else if (axis.role == Role::Tile && trace.reducesInOrder()) {
    std::tie(begin, span) = findStretch(axis, end);
    end = arith::AddIOp::create(builder, begin, span);
    stride = builder.constant(indexType,
                              tiling[axis].vectors / countStretches(axis));
    if (wholeEnd)
      wholeEnd = arith::MinSIOp::create(builder, wholeEnd, end);
  } else if (axis.role == Role::Grid ||
             (axis.role == Role::Tile &&
              trace.getWalk().phase == Phase::Partial)) {
    // The chunks that share an axis take turns.
    begin = arith::MulIOp::create(builder, placement.chunk, stride);
    stride = arith::MulIOp::create(builder, shell.getChunkCount(), stride);
  }
  auto step = [&](Value position, ValueRange state) {
    // What the body hoists goes before the loop.
    Operation *yield = builder.getBlock()->getTerminator();
    Operation *cursor =
        std::exchange(scopes[parent].cursor, yield->getParentOp());
    scopes.push_back({&axis, position, yield, span});
    SmallVector<Value> next = body(state);
    moveTo(scopes.size() - 1, loc);
    scopes.pop_back();
    scopes[parent].cursor = cursor;
    return next;
  };

  if (!wholeEnd)
    return builder.loop(begin, end, stride, starts, step);

  // Whole tiles and the last have the same effects. The loop tells where it has
  // stopped, which is at most one tile from the end.
  SmallVector<TraceNode *> effects = pendingEffects;
  SmallVector<Value> values(starts);
  values.push_back(begin);
  wholeAxes.push_back(&axis);
  values = builder.loop(
      begin, wholeEnd, stride, values, [&](Value position, ValueRange state) {
        SmallVector<Value> next = step(position, state.drop_back());
        next.push_back(arith::AddIOp::create(builder, position, stride));
        return next;
      });
  wholeAxes.pop_back();
  pendingEffects = effects;
  begin = values.pop_back_val();
  return builder.loopOnce(begin, end, values, step);
}

void TileEmitter::emitLoopedReductions(TraceNode &first) {
  size_t scope = *findScope(first);
  SmallVector<Scope, 4> suspended(
      std::make_move_iterator(scopes.begin() + scope + 1),
      std::make_move_iterator(scopes.end()));
  scopes.truncate(scope + 1);

  // Reductions of one stage do not wait for each other.
  const TraceAxis &axis = *first.getReducedAxis();
  auto members =
      llvm::filter_to_vector(trace.getLiveNodes(), [&](TraceNode *node) {
        return node->getReducedAxis() == &axis && node->stage == first.stage &&
               findScope(*node) == scope && !lookup(node);
      });
  SmallVector<TraceNode *> stepped;
  SmallVector<Value> starts;
  SmallVector<size_t> stateSizes;
  // A maximum that takes a sum of exponentials along has that as its last
  // state.
  DenseMap<TraceNode *, TraceNode *> sums;
  for (TraceNode *member : members) {
    Operands operands(*member);
    stepped.append(operands.stepped);
    if (axis.edges && !isLooped(*axis.edges))
      stepped.push_back(operands.edges);
    emit(operands.starts);
    moveTo(scope, member->loc);
    TraceNode *sum = axis.role == Role::Tile
                         ? findSumOfExponentials(trace, member)
                         : nullptr;
    SmallVector<Value> state =
        startReduction(*member, sum ? std::nullopt : tiling[axis].totals);
    if (sum) {
      sums[member] = sum;
      state.append(startReduction(*sum));
    }
    starts.append(state);
    stateSizes.push_back(state.size());
  }
  auto forEachMember = [&](ValueRange states, auto visit) {
    for (auto [member, size] : llvm::zip_equal(members, stateSizes)) {
      moveTo(scopes.size() - 1, member->loc);
      visit(*member, states.take_front(size));
      states = states.drop_front(size);
    }
  };

  SmallVector<Value> ends = emitLoop(axis, starts, [&](ValueRange states) {
    forEachMember(states, [&](TraceNode &member, ValueRange state) {
      if (const auto *fold = member.as<traced::Fold>())
        for (auto [accumulator, value] :
             llvm::zip_equal(fold->accumulators, state))
          scopes.back().values[accumulator] = {value};
    });
    emit(llvm::to_vector(
        llvm::concat<TraceNode *>(stepped, takeEffects(first.stage))));
    SmallVector<Value> next;
    forEachMember(states, [&](TraceNode &member, ValueRange state) {
      next.append(stepReduction(member, state));
      if (sums.contains(&member))
        next.push_back(stepSum(member, state, next.back()));
    });
    return next;
  });
  forEachMember(ends, [&](TraceNode &member, ValueRange state) {
    scopes.back().values[&member] = finishReduction(member, state);
    if (TraceNode *sum = sums.lookup(&member))
      finishSum(*sum, get(&member), state);
  });
  scopes.append(std::make_move_iterator(suspended.begin()),
                std::make_move_iterator(suspended.end()));
}

Value TileEmitter::stepSum(TraceNode &maximum, ValueRange state, Value raised) {
  const TraceAxis &axis = *maximum.getReducedAxis();
  Value elements = get(maximum.operands[0]);
  return OnlineSum(builder, getElementTypeOrSelf(state.back()))
      .step(
          state.back(), state.front(), raised,
          builder.broadcast(elements, extend(builder.getShape(elements), axis)),
          getMask(maximum),
          axis.width > 1 ? std::optional(getDim(axis, true)) : std::nullopt);
}

void TileEmitter::finishSum(TraceNode &sum, Value maximum, ValueRange state) {
  emit(Operands(sum).starts);
  Value extent = evaluate(sum.getReducedAxis()->extent);
  moveTo(scopes.size() - 1, sum.loc);
  Value rebased = OnlineSum(builder, sum.getType())
                      .rebase(state.back(), state.front(), maximum);
  // An empty row has no term that `-inf - -inf` could spoil.
  Value isEmpty = builder.createOrFold<arith::CmpIOp>(
      arith::CmpIPredicate::eq, extent, builder.constant(indexType, 0));
  scopes.back().values[&sum] =
      finishReduction(sum, builder.select(isEmpty, state.back(), rebased));
}

/// The kind of a reduction whose elements threads share.
static std::optional<vector::CombiningKind> getTileKind(const TraceNode &node) {
  const auto *reduce = node.as<traced::Reduce>();
  return reduce && reduce->axis->role == Role::Tile ? reduce->kind
                                                    : std::nullopt;
}

SmallVector<Value> TileEmitter::startReduction(TraceNode &node,
                                               std::optional<int64_t> totals) {
  const TraceAxis &axis = *node.getReducedAxis();
  assert((!axis.vectors.is(1) || tiling[axis].vectors == 1) &&
         "no mask tells a single vector from its copies");
  TileShape shape = getShape(node);
  if (node.hasCombiner())
    return startInOrder(node);
  std::optional<vector::CombiningKind> kind = getTileKind(node);
  if (!kind)
    return llvm::map_to_vector(Operands(node).starts, [&](TraceNode *start) {
      return builder.broadcast(get(start), shape);
    });
  if (!isLooped(axis))
    return {};
  // Each thread keeps totals of its own until the loop ends.
  if (axis.hasClasses)
    shape = extend(shape, trace.getOuterAxis());
  shape[getDim(axis, false)] = totals.value_or(tiling[axis].vectors);
  return {builder.broadcast(
      builder.constant(getIdentity(*kind, node.getType())), shape)};
}

SmallVector<Value> TileEmitter::stepReduction(TraceNode &node,
                                              ValueRange state) {
  const TraceAxis &axis = *node.getReducedAxis();
  const auto *reduce = node.as<traced::Reduce>();
  if (!reduce)
    return llvm::map_to_vector(
        ArrayRef(node.operands).take_front(state.size()), [&](TraceNode *next) {
          return builder.broadcast(get(next), getShape(node));
        });
  if (node.hasCombiner())
    return stepInOrder(node, llvm::to_vector(state));

  Value total = get(node.operands[0]);
  if (axis.role == Role::Tile) {
    Value mask = getMask(node);
    Value identity =
        builder.constant(getIdentity(*reduce->kind, node.getType()));
    // A mask of whole vectors is cheaper after their lanes have met.
    if (node.mask->variables.hasLane(axis))
      total = builder.select(std::exchange(mask, nullptr), total, identity);
    total = builder.broadcast(total, extend(builder.getShape(total), axis));
    if (axis.width > 1)
      total = builder.reduce(*reduce->kind, total, getDim(axis, true));
    total = builder.select(mask, total, identity);
    if (unsigned dim = getDim(axis, false); !state.empty())
      total = builder.fold(*reduce->kind, total, dim,
                           builder.getShape(state.front())[dim]);
  }
  return {state.empty() ? total
                        : builder.combine(*reduce->kind, total, state.front())};
}

TileEmitter::Values TileEmitter::finishReduction(TraceNode &node,
                                                 ValueRange state) {
  if (node.hasCombiner())
    return Values(finishInOrder(node, llvm::to_vector(state)));
  std::optional<vector::CombiningKind> kind = getTileKind(node);
  if (!kind)
    return Values(state);
  const TraceAxis &axis = *node.getReducedAxis();
  unsigned dim = getDim(axis, false);
  Value total = state.front();
  // Threads add their edges to their own totals, and meet only once.
  if (axis.edges) {
    Value edges = evaluateEdges(node);
    int64_t length =
        std::gcd(tiling[axis].vectors, tiling[*axis.edges].vectors);
    total = builder.combine(*kind, builder.fold(*kind, total, dim, length),
                            builder.fold(*kind, edges, dim, length));
  }
  if (axis.hasClasses)
    total = mergeClasses(node, total);
  total = builder.reduce(*kind, total, dim);
  for (TraceNode *start : Operands(node).starts) {
    TypedAttr constant;
    if (!matchPattern(get(start), m_Constant(&constant)) ||
        constant != getIdentity(*kind, node.getType()))
      total = builder.combine(*kind, total, get(start));
  }
  return {total};
}

Value TileEmitter::evaluateEdges(const TraceNode &node) {
  const TraceAxis &edges = *node.getReducedAxis()->edges;
  vector::CombiningKind kind = *getTileKind(node);
  TraceNode *terms = Operands(node).edges;
  Value total;
  if (isLooped(edges)) {
    total =
        builder.broadcast(builder.constant(getIdentity(kind, node.getType())),
                          extend(getShape(node), edges));
    total = emitLoop(edges, total, [&](ValueRange state) {
              Value more = evaluate(terms);
              moveTo(scopes.size() - 1, node.loc);
              return SmallVector{builder.combine(kind, more, state.front())};
            }).front();
  } else {
    total = evaluate(terms);
  }
  moveTo(*findScope(node), node.loc);
  return total;
}

/// Gives each column the totals that the classes of a strip have for it. Their
/// shifts may be dynamic, so no layout could say which thread needs which.
Value TileEmitter::mergeClasses(const TraceNode &node, Value totals) {
  constexpr int64_t vectorDim = 0, laneDim = 1, rowDim = 2;
  const TraceAxis &outer = trace.getOuterAxis();
  vector::CombiningKind kind = *getTileKind(node);
  int64_t vectors = tiling[outer].vectors;
  int64_t rows = std::min(tiling.warps * Chip::warpSize / vectors,
                          builder.getShape(totals)[rowDim]);
  totals = builder.broadcast(builder.fold(kind, totals, rowDim, rows),
                             {vectors, outer.width, rows});

  int64_t room = Strips::countTotals(outer.width);
  Value buffer = SharedAllocOp::create(builder, {rows * room}, node.getType(),
                                       "totals of shifted rows");
  Value rowStarts = builder.apply<arith::MulIOp>(
      indexType, {builder.iota(indexType, rowDim, rows),
                  builder.constant(indexType, room)});
  auto getOffsets = [&](TraceNode *place) {
    return builder.apply<arith::AddIOp>(indexType, {get(place), rowStarts});
  };
  constexpr std::array order = {vectorDim, rowDim, laneDim};
  ScatterOp::create(builder, totals, buffer,
                    getOffsets(node.operands.end()[-2]), Value(), std::nullopt,
                    /*alignment=*/0, order);
  Value shares = GatherOp::create(builder, totals.getType(), buffer,
                                  getOffsets(node.operands.back()), Value(),
                                  std::nullopt, /*alignment=*/0, order);
  return builder.reduce(kind, shares, laneDim);
}
