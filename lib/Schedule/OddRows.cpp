//===- OddRows.cpp - Walks for rows that start anywhere -------------------===//

#include "OddRows.h"

#include "fuse-mlir/Analysis/TraceCost.h"

using namespace mlir;
using namespace mlir::fuse;

/// Of the accesses along an inner axis that `suit`, the last of those that move
/// the most bytes. Stores come after loads, and gain more from being wide.
static const TraceNode *
findLargestAccess(const Trace &trace,
                  function_ref<bool(const TraceNode &)> suit) {
  const TraceNode *largest = nullptr;
  double most = 0;
  for (TraceNode *node : trace.getLiveNodes()) {
    const auto *access = node->as<traced::Access>();
    if (!access || !trace.getTiledAxis(*node))
      continue;
    double bytes = countPoints(trace, *node) * getStorageBytes(access->element);
    if (bytes >= most && suit(*node)) {
      largest = node;
      most = bytes;
    }
  }
  return largest;
}

/// From the buffer's aligned base.
static IndexExpr getAddress(const Trace &trace, const TraceNode &node) {
  const auto &access = *node.as<traced::Access>();
  return access.address + trace.getModel().getBuffers()[access.buffer].offset;
}

/// Whether `expr` is made of sizes and `variables` alone.
static bool variesOnlyWith(const Trace &trace, IndexExpr expr,
                           ArrayRef<IndexExpr> variables) {
  return !expr.anySymbol([&](const IndexAtom *symbol) {
    return !trace.getModel().getSource(symbol) &&
           !llvm::is_contained(variables, expr.getAlgebra().atom(symbol));
  });
}

IndexExpr fuse::findRowStart(KernelModel &model, const Walk &walk) {
  Trace trace(model, walk);
  auto getStart = [&](const TraceNode &node) {
    return getAddress(trace, node) - trace.getTiledAxis(node)->vector;
  };
  const TraceNode *largest =
      findLargestAccess(trace, [&](const TraceNode &node) {
        return !getStart(node).is(0) &&
               variesOnlyWith(trace, getStart(node),
                              trace.getOuterAxis().vector);
      });
  return largest ? getStart(*largest) : IndexExpr();
}

/// The shortest period after which `address` jumps along `axis`, or null.
static IndexExpr findPeriod(IndexExpr address, const TraceAxis &axis) {
  const IndexAtom *lowest = address.findAtom([&](const IndexAtom *atom) {
    return atom->source == axis.vector && atom->divisor.is(1);
  });
  return lowest ? lowest->modulus : IndexExpr();
}

std::optional<Walk> fuse::findPieces(KernelModel &model, const Walk &base,
                                     int64_t width) {
  Trace trace(model, base);
  const TraceNode *largest =
      findLargestAccess(trace, [](const TraceNode &) { return true; });
  if (!largest)
    return std::nullopt;
  const TraceAxis &axis = *trace.getTiledAxis(*largest);
  IndexExpr address = getAddress(trace, *largest);
  IndexExpr length = findPeriod(address, axis);
  if (!length || !axis.extent.divideExactly(length) ||
      length.getConstant().value_or(INT64_MAX) < Pieces::minVectors * width)
    return std::nullopt;

  IndexAlgebra &algebra = model.getAlgebra();
  IndexExpr piece = algebra.size();
  IndexExpr column = algebra.coordinate(IndexAlgebra::ProbeTag, length);
  Walk walk = base;
  walk.pieces = {length, piece};
  walk.rowStart = address.substitute([&](const IndexAtom *symbol) {
    return symbol == axis.vector.getAtom() ? piece * length + column
                                           : IndexExpr();
  }) - column;
  if (walk.rowStart.isMultipleOf(width) ||
      !variesOnlyWith(trace, walk.rowStart,
                      {trace.getOuterAxis().vector, piece}))
    return std::nullopt;
  return walk;
}

SmallVector<Strips, 1> fuse::findStrips(KernelModel &model, const Walk &base,
                                        int64_t width) {
  Trace trace(model, base);
  // Neighbours read each other's columns, and finish too few for a second pass.
  if (width == 1 || !model.getMemory().updates.empty() || !isSplittable(trace))
    return {};
  const TraceNode *largest =
      findLargestAccess(trace, [&](const TraceNode &node) {
        return !trace.hasData(node.as<traced::Access>()->address) &&
               measureStride(trace, node, trace.getOuterAxis()) == 1;
      });
  if (!largest)
    return {};
  const TraceAxis &rows = *trace.getTiledAxis(*largest);
  IndexExpr address = getAddress(trace, *largest);
  IndexAlgebra &algebra = model.getAlgebra();
  IndexExpr zero = algebra.constant(0), one = algebra.constant(1);
  auto getAddressAt = [&](IndexExpr column, IndexExpr row) {
    return address.substitute([&](const IndexAtom *symbol) {
      if (symbol == trace.getOuterAxis().vector.getAtom())
        return column;
      if (symbol == rows.vector.getAtom())
        return row;
      return model.getSource(symbol) ? IndexExpr() : zero;
    });
  };
  IndexExpr start = getAddressAt(zero, zero);
  IndexExpr rowStride = getAddressAt(zero, one) - start;

  // A row is any number of the fastest outer dimensions that are contiguous.
  SmallVector<Strips, 1> found;
  for (const Walk &batched : getBatchedWalks(model, base)) {
    IndexExpr batchExtent = batched.batchExtent, length = batched.outerExtent;
    IndexExpr column = algebra.coordinate(IndexAlgebra::ProbeTag, length);
    IndexExpr batchStride =
        batchExtent.is(1) ? zero : getAddressAt(length, zero) - start;
    bool isAligned = start.isMultipleOf(width) &&
                     batchStride.isMultipleOf(width) &&
                     rowStride.isMultipleOf(width);
    if (!isAligned && getAddressAt(column, zero) == start + column)
      found.push_back({batchExtent, length, start, batchStride, rowStride});
  }
  return found;
}

SmallVector<Condition> fuse::getLengthConditions(const Trace &trace) {
  const Walk &walk = trace.getWalk();
  SmallVector<Condition> conditions;
  auto require = [&](IndexExpr length, int64_t least) {
    conditions.push_back({length, Condition::Kind::AtLeast, least});
  };
  if (walk.strips)
    require(walk.strips->rowLength, Strips::minRowVectors * walk.outerWidth);
  if (walk.pieces)
    require(walk.pieces->length, Pieces::minVectors * walk.innerWidth);
  for (const TraceAxis *axis : getTiledAxes(trace))
    if (walk.strips)
      require(axis->extent, Strips::minRows);
  return conditions;
}

/// Whether each step along `axis` moves the access by the same constant.
static bool hasFixedStride(const TraceNode &node, const TraceAxis &axis) {
  IndexExpr address = node.as<traced::Access>()->address;
  IndexExpr next = address.substitute([&](const IndexAtom *symbol) {
    return symbol == axis.vector.getAtom() ? axis.vector + 1 : IndexExpr();
  });
  return (next - address).getConstant().has_value();
}

/// Whether a batch has the columns to give each thread several, and there are
/// still enough threads.
static bool fillsTiles(const Trace &trace, const Chip &chip) {
  constexpr double fewInstructions = 8192, mostPadding = 1.25;
  KernelModel &model = trace.getModel();
  const TraceAxis &columns = trace.getOuterAxis();
  TilePlan tiling = tileSerial(trace, chip);
  double vectors = model.estimate(columns.vectors);
  auto tile = double(tiling[columns].vectors);
  double tiles = std::ceil(vectors / tile);
  if (tile <= Chip::warpSize || tiles * tile > vectors * mostPadding)
    return false;
  // Fewer threads take longer, unless they fill the chip or have little to do.
  double warps = tiles * double(tiling.warps);
  return !columns.extent.getConstant() ||
         warps * model.estimate(trace.getWalk().batchExtent) >=
             4 * chip.multiprocessors ||
         countInstructions(trace) <= fewInstructions * warps * Chip::warpSize;
}

std::optional<Walk> fuse::findBatches(KernelModel &model, const Walk &flat,
                                      const Chip &chip) {
  std::optional<int64_t> width = findNarrowWidth(Trace(model, flat));
  if (!width)
    return std::nullopt;
  for (Walk &walk : getBatchedWalks(model, flat)) {
    walk.outerWidth = *width;
    Trace trace(model, walk);
    const TraceAxis &columns = trace.getOuterAxis();
    bool sharesAddresses =
        llvm::all_of(trace.getLiveNodes(), [&](TraceNode *node) {
          return !node->as<traced::Access>() || hasFixedStride(*node, columns);
        });
    if (sharesAddresses && trace.followsStatedAxes() &&
        columns.wholeVectors == columns.vectors && fillsTiles(trace, chip))
      return walk;
  }
  return std::nullopt;
}
