//===- TileEmitter.h - From a trace to a tile kernel ------------*- C++ -*-===//
//
// Tiles have up to four dimensions: the outer axis's vectors and lanes, then an
// inner axis's. A node is emitted once, in the outermost loop that binds all of
// its variables. So a row that fits a tile is loaded once for all reductions,
// and one that does not is loaded again in each loop.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_SCHEDULE_TILEEMITTER_H
#define FUSE_LIB_SCHEDULE_TILEEMITTER_H

#include "KernelShell.h"
#include "TileBuilder.h"

namespace mlir::fuse {

/// Fills in the kernel of `step`, which is in no module yet.
void emitTileKernel(Step &step);

/// Which tile of a trace a thread block has. Looped axes need no entry.
struct Placement {
  Value batch, outer, inner;
  /// Of a split reduction or product.
  Value chunk = {};
};

class TileEmitter {
public:
  using Nodes = ArrayRef<TraceNode *>;

  /// What varies along no looped axis goes before `cursor`.
  TileEmitter(KernelShell &shell, Trace &trace, const TilePlan &tiling,
              Placement placement, Operation *cursor);

  /// Emits the trace's stores and assertions, with any loops that they need.
  void emitEffects();
  /// The same, with a branch to unmasked code if the tiling has peeled axes.
  void emitPeeledEffects();
  /// Leaves one of those to the caller.
  void dropEffect(TraceNode *effect) { llvm::erase(pendingEffects, effect); }

  /// Emits `targets` and all that they need, loads first.
  void emit(Nodes targets);
  Value evaluate(TraceNode *node);
  Value evaluate(IndexExpr expr) { return evaluate(trace.lower(expr)); }
  /// Gives a node a value, in place of the one that it would compute.
  void define(TraceNode *node, Value value);
  void define(TraceNode *node, TypedAttr constant);

  /// The same for whole tiles as matrices, outer by inner. Where `mask` is off,
  /// the elements are `fill`.
  Value evaluateMatrix(TraceNode *node, TraceNode *mask = nullptr,
                       TypedAttr fill = {});
  /// The matrix may have a single column.
  void defineMatrix(TraceNode *node, Value matrix);

  /// Between these two, a looped axis is at tile `index`, and what varies along
  /// it goes before `cursor`. They are for schedules that have their own loops.
  void enter(const TraceAxis &axis, Value index, Operation *cursor);
  void leave() { scopes.pop_back(); }

  /// The shape of a tile that varies along the outer and the inner axis.
  TileShape getFullShape() const;
  /// Whether no tile of `axis` reaches past its end.
  bool isExact(const TraceAxis &axis) const;

private:
  using Values = SmallVector<Value, 1>;

  /// The kernel's body, or that of a loop.
  struct Scope {
    const TraceAxis *axis;
    Value position;
    /// New ops go before this one.
    Operation *cursor;
    /// The vectors of each stretch, if the loop takes its axis in order.
    Value span = {};
    DenseMap<TraceNode *, Values> values = DenseMap<TraceNode *, Values>();
  };

  // TileEmitter.cpp
  bool isLooped(const TraceAxis &axis) const;
  /// Whether `axis` may have both whole tiles and a partial one, and the two
  /// are to have different code.
  bool needsPeeling(const TraceAxis &axis) const;
  IndexExpr countWholeTiles(const TraceAxis &axis) const;
  /// The scope that `node` belongs in, or nothing if one of its loops is not
  /// open.
  std::optional<size_t> findScope(const TraceNode &node) const;
  Values *lookup(TraceNode *node);
  Value get(TraceNode *node) { return lookup(node)->front(); }
  /// Null if there is no mask, or if it always holds.
  Value getMask(const TraceNode &node);
  SmallVector<Value> get(Nodes nodes);
  void moveTo(size_t scope, Location loc);

  unsigned getDim(const TraceAxis &axis, bool isLane) const;
  TileShape getShape(const TraceNode &node) const;
  /// `shape` with all of a tile of `axis`.
  TileShape extend(TileShape shape, const TraceAxis &axis) const;

  /// The effects of an earlier stage than `stage` that can be emitted now.
  SmallVector<TraceNode *> takeEffects(unsigned stage);
  void emitRemainingEffects();
  Values emitNode(TraceNode &node);
  /// The numbers of every `stride`th vector of the tile.
  Value emitVector(const TraceAxis &axis, int64_t stride);
  Values emitGuarded(const TraceNode &node, const traced::Guarded &guarded);

  // TileAccesses.cpp
  Values emitAccess(const TraceNode &node, const traced::Access &access);
  SmallVector<int64_t> getMemoryOrder(const TraceNode &node) const;
  int64_t countSharers(IndexExpr address, const TraceAxis &axis) const;
  Value evaluateSparsely(TraceNode *node, const TraceAxis &axis,
                         int64_t stride);

  // TileReductions.cpp
  /// Takes and gives a loop's values.
  using LoopBody = function_ref<SmallVector<Value>(ValueRange)>;
  /// Runs `body` along `axis`. If that is peeled, `body` is emitted twice.
  SmallVector<Value> emitLoop(const TraceAxis &axis, ArrayRef<Value> starts,
                              LoopBody body);
  /// Emits a reduction along a looped axis, with those that can share its loop.
  void emitLoopedReductions(TraceNode &first);
  SmallVector<Value>
  startReduction(TraceNode &node, std::optional<int64_t> totals = std::nullopt);
  SmallVector<Value> stepReduction(TraceNode &node, ValueRange state);
  Values finishReduction(TraceNode &node, ValueRange state);
  /// A tile whose total is that of the reduction's edges.
  Value evaluateEdges(const TraceNode &node);
  Value mergeClasses(const TraceNode &node, Value totals);
  /// The state is the running maxima and the sums.
  Value stepSum(TraceNode &maximum, ValueRange state, Value raised);
  void finishSum(TraceNode &sum, Value maximum, ValueRange state);

  // TileCombiners.cpp
  /// How many stretches of `axis` a thread block takes side by side.
  int64_t countStretches(const TraceAxis &axis) const;
  /// The first of the axis's `vectors` that this thread block takes, and how
  /// many each of its stretches has.
  std::pair<Value, Value> findStretch(const TraceAxis &axis, Value vectors);
  /// For each vector of a tile, how far it lies from the tile's first.
  Value emitStretchOffsets(const TraceAxis &axis, Value span);
  SmallVector<Value> startInOrder(const TraceNode &node);
  SmallVector<Value> stepInOrder(const TraceNode &node, ArrayRef<Value> state);
  SmallVector<Value> finishInOrder(const TraceNode &node,
                                   ArrayRef<Value> state);

  KernelShell &shell;
  Trace &trace;
  const TilePlan &tiling;
  TileBuilder builder;
  Type indexType;
  Placement placement;
  SmallVector<Scope, 4> scopes;
  SmallVector<TraceNode *> pendingEffects;
  /// The peeled axes whose tiles are whole in the code that is being emitted.
  SmallVector<const TraceAxis *, 2> wholeAxes;
  /// Whether that code is for the few tiles at the end of a peeled axis.
  bool isRemainder = false;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_TILEEMITTER_H
