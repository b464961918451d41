//===- Trace.h - What one point of a walk computes --------------*- C++ -*-===//
//
// A trace is a graph of scalar operations, made by following each output back
// through the kernel's locals at the coordinates that a walk gives it. Equal
// nodes are shared, so a row that three steps read is loaded once. Each node
// knows which axes it varies along, which is all that is needed to price it,
// to give it a tile shape, and to hoist it out of loops.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_TRACE_H
#define FUSE_ANALYSIS_TRACE_H

#include "fuse-mlir/Analysis/Walk.h"
#include "llvm/ADT/SmallBitVector.h"

#include <variant>

namespace mlir::fuse {

struct TraceNode;

/// A position on an axis is usually `width * vector + lane`. TraceAxes.cpp has
/// the others, and TraceStrips.cpp those of strips.
struct TraceAxis {
  enum class Role { Outer, Grid, Tile, Serial };
  unsigned id;
  Role role;
  /// 0 for the outer axis; an inner one is deeper than all that it varies with.
  unsigned depth;
  IndexExpr extent;
  int64_t width;
  /// How many vectors cover the axis.
  IndexExpr vectors;
  /// How many of the first ones are known to have all of their lanes in bounds.
  IndexExpr wholeVectors;
  /// Symbols, or the constant 0 where there is only one value.
  IndexExpr vector, lane;
  IndexExpr position;
  /// Null on a serial axis, whose loop never overshoots.
  TraceNode *inBounds = nullptr;
  /// The mask of what varies with the vector, and not with the lane.
  TraceNode *vectorInBounds = nullptr;
  /// The piece that has the position, if the axis is in pieces.
  IndexExpr piece;
  /// Whether vectors follow the alignment of what they read, not the axis.
  bool isShifted = false;
  /// The axis of the elements that this one leaves out, if any.
  const TraceAxis *edges = nullptr;
  bool isEdges = false;
  /// Whether a vector here is one row of each class of a walk in strips.
  bool hasClasses = false;
};

/// A set of axes' vector and lane variables.
class VariableSet {
public:
  bool hasVector(const TraceAxis &axis) const { return has(2 * axis.id); }
  bool hasLane(const TraceAxis &axis) const { return has(2 * axis.id + 1); }
  bool hasAny(const TraceAxis &axis) const {
    return hasVector(axis) || hasLane(axis);
  }
  size_t size() const { return bits.count(); }

  void add(const TraceAxis &axis, bool lane);
  void remove(const TraceAxis &axis);
  void operator|=(const VariableSet &other) { bits |= other.bits; }

private:
  bool has(unsigned bit) const { return bit < bits.size() && bits[bit]; }
  llvm::SmallBitVector bits;
};

/// What a node does.
namespace traced {
struct Variable {
  const TraceAxis *axis;
  bool isLane;
};
struct Size {
  const IndexAtom *symbol;
};
struct Scalar {
  unsigned position;
};
/// This thread block's chunk of the inner axis, and the number of chunks.
struct Chunk {};
struct ChunkCount {};
/// This thread block's position in the batch.
struct Batch {};
/// One of the walk's givens. A sum does not include its initial value.
struct Given {
  Operation *step;
};
/// Its operand, unless tiles cover the axis exactly: then it is true.
struct InBounds {
  const TraceAxis *axis;
};
/// An `arith` or `math` op that may run on any operands.
struct Apply {
  OperationName name;
  DictionaryAttr attributes;
};
/// An op that must run only under the node's mask. The operands stand for the
/// values that it uses, followed by its block's coordinates if it needs them.
struct Guarded {
  Operation *op;
  SmallVector<Value> used;
};
/// One result of a node that has several.
struct Result {
  unsigned index;
};
/// A load, whose operand is the offset, or a store, which adds the value.
struct Access {
  unsigned buffer;
  Type element;
  IndexExpr address;
  /// If set, the offset is that of lane 0, and the other lanes follow it.
  const TraceAxis *run;
  /// In elements, of the start of each run.
  int64_t alignment;
  /// How many neighbouring lanes share each element of a run, as in unpacking.
  int64_t repeat = 1;
  /// Whether a store overwrites what other threads of its block may yet load.
  bool needsBarrier = false;
};
/// The operands are the elements, then any initial values, and then the
/// elements of the axis's edges, if it has them, padded with the identity. The
/// mask marks the other elements that exist. In strips, the last two operands
/// are where a thread puts its totals and where a result finds each class's.
///
/// A combiner has no identity to pad with, and no mask. Its elements, initial
/// values and results each end with a flag that says whether they are real.
struct Reduce {
  const TraceAxis *axis;
  std::optional<vector::CombiningKind> kind;
  Region *combiner;
};
/// A loop over a serial axis. The operands are the accumulators' next
/// values, then their first, and then the assertions that the loop makes.
struct Fold {
  const TraceAxis *axis;
  SmallVector<TraceNode *> accumulators;
};
struct Accumulator {};
} // namespace traced

struct TraceNode {
  using Action =
      std::variant<traced::Variable, traced::Size, traced::Scalar,
                   traced::Chunk, traced::ChunkCount, traced::Batch,
                   traced::Given, traced::InBounds, traced::Apply,
                   traced::Guarded, traced::Result, traced::Access,
                   traced::Reduce, traced::Fold, traced::Accumulator>;

  size_t id;
  Action action;
  Location loc;
  SmallVector<Type, 1> types;
  SmallVector<TraceNode *, 2> operands;
  /// Null if the node applies everywhere.
  TraceNode *mask;
  VariableSet variables;
  /// How many reductions, one after another, this node waits for.
  unsigned stage;

  template <typename T>
  const T *as() const {
    return std::get_if<T>(&action);
  }
  /// Whether the node applies one of `Ops`.
  template <typename... Ops>
  bool is() const {
    const auto *apply = as<traced::Apply>();
    return apply && ((apply->name.getTypeID() == TypeID::get<Ops>()) || ...);
  }
  Type getType() const { return types.front(); }
  /// Null unless the node is a constant.
  TypedAttr getConstant() const;
  /// Whether the node is a constant with no bit set.
  bool isZero() const;
  /// Whether it is guarded, a division or a math function.
  bool mayBranch() const;
  bool isLoad() const { return as<traced::Access>() && !types.empty(); }
  bool hasCombiner() const {
    return as<traced::Reduce>() && as<traced::Reduce>()->combiner;
  }
  /// The axis of a Reduce or a Fold, and null for other nodes.
  const TraceAxis *getReducedAxis() const;
  /// Whether the node is `source`, or is computed from it.
  bool dependsOn(const TraceNode &source) const;
};

/// Where a trace evaluates a matmul, or a reduction that has a kind.
struct ReductionSite {
  Operation *step;
  /// Along the reduced dimensions, in terms of the axis.
  IndexList point;
  const TraceAxis *axis;
  vector::CombiningKind kind;
  TraceNode *term, *init;
  /// Null if the result is needed everywhere.
  TraceNode *condition;
  /// A Reduce or a Given.
  TraceNode *node = nullptr;
};

class Trace {
public:
  Trace(KernelModel &model, const Walk &walk);
  Trace(const Trace &) = delete;

  KernelModel &getModel() const { return model; }
  const Walk &getWalk() const { return walk; }
  IntegerType getIndexType() const { return indexType; }

  /// The outer axis comes first, and an axis follows those that enclose it.
  const std::deque<TraceAxis> &getAxes() const { return axes; }
  const TraceAxis &getOuterAxis() const { return axes.front(); }
  /// That of the walk's factor, or of its first root.
  const TraceAxis &getInnerAxis() const { return axes[1]; }
  /// A symbol, or 0 if there is no batch.
  IndexExpr getBatch() const { return batch; }
  /// The inner axis with a place in the tile that `node` varies along, or null.
  const TraceAxis *getTiledAxis(const TraceNode &node) const;
  /// Whether `node` varies along the edges of a row, or along a tail.
  bool isOnEdges(const TraceNode &node) const;

  /// Whether any live node varies along `axis` or reduces it.
  bool isLive(const TraceAxis &axis) const;
  /// Whether threads share a reduction that has a combiner, and so must keep
  /// its elements in order.
  bool reducesInOrder() const;

  /// Stores and assertions, and all that they need, operands before users.
  ArrayRef<TraceNode *> getEffects() const { return effects; }
  ArrayRef<TraceNode *> getLiveNodes() const { return live; }
  /// The value of the walk's factor.
  TraceNode *getFactor() const { return factor; }
  const std::deque<ReductionSite> &getSites() const { return sites; }
  SmallVector<ReductionSite> getLiveSites() const;
  /// The axis along which a reduction or a matmul runs, each time that it is
  /// evaluated.
  ArrayRef<std::pair<Operation *, const TraceAxis *>> getReducedAxes() const {
    return reducedAxes;
  }
  /// Whether vectors lie along the `axis` of every block that states one.
  bool followsStatedAxes() const { return followsAxes; }
  /// Whether strips, if the walk has them, reach each reduction's columns. If
  /// not, the trace is wrong.
  bool stripsFit() const { return fitsStrips; }
  /// Whether each store in place is computed from all that the trace loads of
  /// its buffer, which is the one element that it replaces.
  bool updatesDirectly() const { return isDirect; }
  /// The element types of a split reduction's scratch buffers.
  ArrayRef<Type> getScratchTypes() const { return scratchTypes; }

  /// `expr` under the walk's assumptions about sizes.
  IndexExpr assume(IndexExpr expr) const { return assumptions.resolve(expr); }
  /// Computes `expr` in the walk's index type.
  TraceNode *lower(IndexExpr expr) { return lower(expr, indexType); }
  /// The reverse of `lower`, or null.
  IndexExpr getExpr(const TraceNode *node) const;
  /// The node behind a symbol that stands for loaded data, or null.
  TraceNode *getDataNode(const IndexAtom *symbol) const {
    return dataNodes.lookup(symbol);
  }
  bool hasData(IndexExpr expr) const;

  /// Expressions of sizes that bound the magnitude of all index arithmetic.
  SmallVector<IndexExpr> getIndexBounds() const;

private:
  friend class Tracer;

  TraceNode *add(TraceNode::Action action, TypeRange types,
                 ArrayRef<TraceNode *> operands, TraceNode *mask = nullptr);
  TraceNode *getResult(TraceNode *node, unsigned index);
  template <typename Op>
  TraceNode *apply(Type type, ArrayRef<TraceNode *> operands,
                   ArrayRef<NamedAttribute> attributes = {}) {
    MLIRContext *context = type.getContext();
    return add(traced::Apply{OperationName(Op::getOperationName(), context),
                             DictionaryAttr::get(context, attributes)},
               type, operands);
  }
  TraceNode *constant(TypedAttr value);
  TraceNode *compare(arith::CmpIPredicate predicate, TraceNode *a,
                     TraceNode *b);
  /// As unsigned, so that a negative `index` is not below.
  TraceNode *isBelow(IndexExpr index, IndexExpr limit);
  /// Null stands for true. `b` may be poison where `a` is false.
  TraceNode *both(TraceNode *a, TraceNode *b);
  TraceNode *combine(vector::CombiningKind kind, TraceNode *a, TraceNode *b);
  TraceNode *negate(TraceNode *condition);
  /// Between float types, or between integer types as signed.
  TraceNode *convert(TraceNode *value, Type type);

  const TraceAxis &getAxis(TraceAxis::Role role, unsigned depth,
                           IndexExpr extent);
  TraceAxis &addAxis(TraceAxis::Role role, unsigned depth, IndexExpr extent,
                     int64_t width, IndexExpr vectors);
  TraceNode *addBound(const TraceAxis &axis, TraceNode *inside);
  void setInBounds(TraceAxis &axis, TraceNode *inside);
  const TraceAxis &addStridedAxis(IndexExpr extent);
  /// The walk's `rowStart` at the outer axis's position.
  IndexExpr getRowStart(IndexExpr piece) const;
  const TraceAxis &addAxisWithEdges(TraceAxis::Role role, unsigned depth,
                                    IndexExpr extent);
  /// The outer axis, with edges for what its last vector would cover in part.
  const TraceAxis &addAxisWithTail(IndexExpr extent);
  const TraceAxis &addAxisInStrips(TraceAxis::Role role, unsigned depth,
                                   IndexExpr extent);
  /// `condition`, and that each axis among `variables` is in bounds.
  TraceNode *getMask(VariableSet variables, TraceNode *condition);
  IndexExpr getSymbolFor(TraceNode *data);
  VariableSet getVariables(IndexExpr expr) const;
  TraceNode *lower(IndexExpr expr, IntegerType type);
  TraceNode *lower(const IndexTerm &term, IntegerType type,
                   ArrayRef<NamedAttribute> flags);
  TraceNode *lower(const IndexAtom *atom, IntegerType type);
  void findLiveNodes();
  /// Puts each store in place after the loads of what it overwrites.
  void orderUpdates();

  KernelModel &model;
  Walk walk;
  IntegerType indexType;
  /// Given to new nodes.
  Location loc;
  IndexEquations assumptions;
  IndexExpr chunk, chunkCount, batch;
  std::deque<TraceAxis> axes;
  std::deque<TraceNode> nodes;
  SmallVector<TraceNode *> effects, live;
  TraceNode *factor = nullptr;
  std::deque<ReductionSite> sites;
  SmallVector<std::pair<Operation *, const TraceAxis *>> reducedAxes;
  SmallVector<Type> scratchTypes;
  bool followsAxes = true, fitsStrips = true, isDirect = true;

  std::map<SmallVector<uintptr_t>, TraceNode *> numbering;
  DenseMap<const IndexAtom *, TraceNode *> symbolNodes, dataNodes;
  DenseMap<TraceNode *, IndexExpr> dataSymbols;
  std::map<std::pair<IndexExpr, unsigned>, TraceNode *> lowered;
};

/// The value that leaves any other unchanged under `kind`.
TypedAttr getIdentity(vector::CombiningKind kind, Type type);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_TRACE_H
