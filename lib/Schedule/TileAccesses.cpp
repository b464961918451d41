//===- TileAccesses.cpp - Loads and stores of a trace ---------------------===//

#include "TileEmitter.h"

#include "fuse-mlir/Analysis/TraceCost.h"

using namespace mlir;
using namespace mlir::fuse;

/// The tile's dimensions that are adjacent in memory, fastest first.
SmallVector<int64_t> TileEmitter::getMemoryOrder(const TraceNode &node) const {
  const TraceAxis *run = node.as<traced::Access>()->run;
  // One vector of taps is nowhere near the next.
  if (trace.getWalk().hasTaps())
    return {getDim(trace.getInnerAxis(), false)};
  SmallVector<std::pair<double, const TraceAxis *>, 2> axes;
  for (const TraceAxis *axis :
       {trace.getTiledAxis(node), &trace.getOuterAxis()})
    if (axis && node.operands[0]->variables.hasVector(*axis))
      axes.emplace_back(axis == run ? 1 : measureStride(trace, node, *axis),
                        axis);
  // An axis along which the address moves only now and then comes last.
  if (axes.size() == 2 && axes[1].first > 0 &&
      (axes[1].first < axes[0].first || axes[0].first == 0))
    std::swap(axes[0], axes[1]);

  // One axis is adjacent to the last if it starts about where its tile ends.
  SmallVector<int64_t> order;
  double reach = std::numeric_limits<double>::infinity();
  for (auto [stride, axis] : axes) {
    if (stride > reach)
      break;
    if (axis == run)
      order.push_back(getDim(*axis, true));
    order.push_back(getDim(*axis, false));
    reach = stride * double(tiling[*axis].vectors * axis->width);
  }
  return order;
}

/// How many vectors in a row of a tile of `axis` have the same address, as the
/// elements of a group have the same scale.
int64_t TileEmitter::countSharers(IndexExpr address,
                                  const TraceAxis &axis) const {
  // A thread with a single vector would load as much, and shuffle besides.
  bool isSingle = trace.getWalk().isOneLine() &&
                  tiling[axis].vectors <= tiling.warps * Chip::warpSize;
  if (isSingle || !address.dependsOn(axis.vector) || trace.hasData(address) ||
      countStretches(axis) > 1)
    return 1;
  IndexAlgebra &algebra = address.getAlgebra();
  IndexExpr group = algebra.size();
  int64_t count = 1;
  for (; tiling[axis].vectors % (2 * count) == 0; count *= 2) {
    IndexExpr member =
        algebra.coordinate(IndexAlgebra::ProbeTag, algebra.constant(2 * count));
    IndexExpr split = address.substitute([&](const IndexAtom *symbol) {
      return symbol == axis.vector.getAtom() ? group * (2 * count) + member
                                             : IndexExpr();
    });
    if (split.dependsOn(member))
      break;
  }
  return count;
}

/// `node` at every `stride`th vector of `axis`.
Value TileEmitter::evaluateSparsely(TraceNode *node, const TraceAxis &axis,
                                    int64_t stride) {
  TileEmitter sparse = *this;
  for (Scope &scope : sparse.scopes)
    for (TraceNode *known : llvm::to_vector(scope.values.keys()))
      if (known->variables.hasVector(axis))
        scope.values.erase(known);
  TraceNode *vector = trace.lower(axis.vector);
  sparse.moveTo(*findScope(*vector), node->loc);
  sparse.define(vector, sparse.emitVector(axis, stride));
  return sparse.evaluate(node);
}

static int64_t countStores(const Trace &trace, unsigned buffer) {
  return llvm::count_if(trace.getEffects(), [&](TraceNode *effect) {
    const auto *store = effect->as<traced::Access>();
    return store && store->buffer == buffer;
  });
}

TileEmitter::Values TileEmitter::emitAccess(const TraceNode &node,
                                            const traced::Access &access) {
  Value offsets = get(node.operands[0]);
  Value stored = node.types.empty() ? get(node.operands[1]) : nullptr;
  Value mask = getMask(node);
  // Dimensions, and how often the elements that are loaded repeat along them.
  SmallVector<std::pair<unsigned, int64_t>, 2> repeats;
  for (const TraceAxis *axis :
       {trace.getTiledAxis(node), &trace.getOuterAxis()}) {
    if (stored || !axis || !repeats.empty() ||
        builder.getShape(mask)[getDim(*axis, false)] != 1)
      continue;
    if (int64_t count = countSharers(access.address, *axis); count > 1) {
      offsets = evaluateSparsely(node.operands[0], *axis, count);
      repeats.emplace_back(getDim(*axis, false), count);
    }
  }

  TileShape shape = builder.getShape({offsets, stored, mask});
  TileShape starts = shape;
  std::optional<int64_t> runDim;
  int64_t alignment = 0;
  if (access.run) {
    runDim = getDim(*access.run, true);
    shape[*runDim] = access.run->width / access.repeat;
    starts[*runDim] = 1;
    alignment = std::min(access.alignment * getStorageBytes(access.element),
                         bufferAlignment);
    if (access.repeat > 1)
      repeats.emplace_back(*runDim, access.repeat);
  }
  offsets = builder.broadcast(offsets, starts);
  if (mask)
    mask = builder.broadcast(mask, builder.getShape({mask, offsets}));

  Value buffer = shell.getBuffer(access.buffer);
  if (stored) {
    if (access.needsBarrier)
      BarrierOp::create(builder);
    auto scatter = ScatterOp::create(builder, builder.broadcast(stored, shape),
                                     buffer, offsets, mask, runDim, alignment,
                                     getMemoryOrder(node));
    // The block level gives two writes of one element no order.
    if (countStores(trace, access.buffer) > 1)
      scatter->setAttr(ScatterOp::unorderedAttrName, builder.getUnitAttr());
    return {};
  }
  Value loaded = GatherOp::create(
      builder, RankedTensorType::get(shape, access.element), buffer, offsets,
      mask, runDim, alignment, getMemoryOrder(node));
  for (auto [dim, count] : repeats)
    if (shape[dim] > 1)
      loaded = builder.repeat(loaded, dim, count);
  return {loaded};
}
