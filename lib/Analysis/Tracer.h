//===- Tracer.h - Following a kernel's outputs to its inputs ----*- C++ -*-===//

#ifndef FUSE_LIB_ANALYSIS_TRACER_H
#define FUSE_LIB_ANALYSIS_TRACER_H

#include "fuse-mlir/Analysis/Trace.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::fuse {

/// Fills a trace. A local is evaluated wherever it is read, so any kernel that
/// verifies has a trace under any of its walks; a poor walk only repeats work.
class Tracer {
public:
  explicit Tracer(Trace &trace)
      : trace(trace), model(trace.model), algebra(model.getAlgebra()) {}

  void traceRoots();

private:
  /// One evaluation of a block's body, or of a combiner.
  struct Frame {
    IndexList point;
    /// Where the body runs, where the current op does, and where every
    /// assertion so far has held.
    TraceNode *entered = nullptr;
    TraceNode *condition = nullptr;
    TraceNode *asserted = nullptr;
    DenseMap<Value, TraceNode *> nodes;
    DenseMap<Value, IndexExpr> exprs;
  };
  using Site = std::tuple<Operation *, IndexList, TraceNode *>;
  using Nodes = SmallVector<TraceNode *>;

  // Tracer.cpp: roots and scalar code.
  const TraceAxis &getInnerAxis(const Root &root);
  IndexList placeRoot(const Root &root);
  void traceRoot(const Root &root, const IndexList &point);
  void traceStack(const Root &root, const TraceAxis &axis);
  Frame &traceBlock(BlockOp block, const IndexList &point,
                    TraceNode *condition);
  /// Notes if vectors would cross the block's `axis` at `point`.
  void checkAxis(BlockOp block, const IndexList &point);
  void traceBody(Block &body, Frame &frame);
  void traceOp(Operation *op, Frame &frame);
  void traceIf(scf::IfOp branch, Frame &frame);
  TraceNode *traceGuarded(Operation *op, Frame &frame);
  TraceNode *traceComparison(arith::CmpIOp compare, Frame &frame);
  TraceNode *getNode(Value value, Frame &frame);
  IndexExpr findExpr(Value value, Frame &frame);
  IndexExpr getExpr(Value value, Frame &frame);
  /// Spreads `position` over the dimensions `dims` of `step`.
  void place(IndexList &point, Operation *step, ArrayRef<unsigned> dims,
             IndexExpr position);
  void place(IndexList &point, Operation *step, ArrayRef<unsigned> dims,
             const TraceAxis &axis);
  IndexExpr getExtent(Operation *step, ArrayRef<unsigned> dims);
  /// The last of `dims`, which together have `extent`. Empty if none do.
  ArrayRef<unsigned> findFastest(Operation *step, ArrayRef<unsigned> dims,
                                 IndexExpr extent);

  // TraceAccesses.cpp
  IndexList getCoordinates(FuseArg arg, std::optional<AffineMap> map,
                           ValueRange symbols, Frame &frame);
  void traceRead(ReadOp read, Frame &frame);
  /// Asserts that a read or write is in bounds, if only the device can tell,
  /// and narrows `condition` to where it is.
  TraceNode *checkBounds(Operation *access, const IndexList &coordinates,
                         TraceNode *condition);
  void addEffect(TraceNode *effect);
  TraceNode *getElement(FuseArg arg, const IndexList &coordinates,
                        TraceNode *condition);
  TraceNode *getBroadcastElement(FuseArg arg, const IndexList &point,
                                 TraceNode *condition);
  TraceNode *access(unsigned buffer, Type element, IndexExpr address,
                    TraceNode *condition, TraceNode *stored = nullptr);
  TraceNode *access(FuseArg arg, const IndexList &coordinates,
                    TraceNode *condition, TraceNode *stored = nullptr);

  // TraceReductions.cpp
  Nodes traceReduction(Operation *step, const IndexList &coordinates,
                       TraceNode *condition);
  Nodes traceReduce(ReduceOp reduce, IndexList point, TraceNode *condition);
  TraceNode *traceMatmul(MatmulOp matmul, IndexList point,
                         TraceNode *condition);
  /// What a matmul, or a reduction with a kind, takes in at `point`.
  TraceNode *traceTerm(Operation *step, const IndexList &point,
                       TraceNode *condition);
  void traceFactor(const Factor &factor);
  TraceNode *getMatmulOperand(Attribute operand, const IndexList &point,
                              TraceNode *condition);
  /// Converts an element of a matmul's operand, by the sign of its buffer.
  TraceNode *widen(Attribute operand, TraceNode *element, Type type);
  const TraceAxis &enterAxis(Operation *step, ArrayRef<unsigned> dims,
                             IndexList &point, TraceNode *&condition,
                             bool isAssociative);
  /// The one of `dims` that each step of the loop over them takes all of.
  std::optional<unsigned> findUnrolled(Operation *step,
                                       ArrayRef<unsigned> dims);
  TraceNode *reduceByKind(ReductionSite site, ArrayRef<unsigned> dims);
  TraceNode *reduceInOrder(const TraceAxis &axis, Region &combiner,
                           Nodes elements, Nodes inits, TraceNode *condition);
  bool isSplit(const TraceAxis &axis) const;
  const TraceAxis &getChunkAxis();
  /// Stores one chunk's result, and gives the second launch those of all
  /// chunks. The first launch has no use for what this returns.
  TraceNode *handOver(TraceNode *partial, TraceNode *condition);
  TraceNode *splitProduct(TraceNode *partial);
  TraceNode *give(ReductionSite &site, TraceNode *init);
  TraceNode *fold(const TraceAxis &axis, Block &combiner, const Nodes &elements,
                  const Nodes &inits, TraceNode *condition);
  void selectPhase();

  // TraceStrips.cpp
  /// Whether a thread has a result. Null without strips, where its mask tells.
  TraceNode *ownsResult();
  /// Whether some lane of a vector is in its row. What is the same in all lanes
  /// has no other mask.
  TraceNode *touchesRow();
  /// Whether a vector of a row is this thread block's to store.
  TraceNode *ownsVector();
  /// Spreads a column of the rows, or else a result's, over `dims`.
  void placeInStrips(IndexList &point, Operation *step, ArrayRef<unsigned> dims,
                     bool isShifted);
  /// Moves `point` from a result's column to the columns of the rows.
  void shiftToRows(Operation *step, IndexList &point, TraceNode *condition);
  /// Where a thread puts its totals, and where a result finds each class's.
  Nodes placeTotals();

  Trace &trace;
  KernelModel &model;
  IndexAlgebra &algebra;
  std::map<Site, Frame> frames;
  std::map<Site, Nodes> reductions;
  Nodes partialStores;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_ANALYSIS_TRACER_H
