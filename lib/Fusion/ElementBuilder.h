//===- ElementBuilder.h - One element of any tensor, in a block -*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_ELEMENTBUILDER_H
#define FUSE_LIB_FUSION_ELEMENTBUILDER_H

#include "KernelBuilder.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::fuse {

/// A condition on coordinates, as far as the algebra cannot settle it.
class Guard {
public:
  void requireAtMost(IndexExpr low, IndexExpr high);
  void requireEqual(IndexExpr a, IndexExpr b);
  /// `0 <= position < size`
  void requireWithin(IndexExpr position, IndexExpr size);

private:
  friend class ElementBuilder;
  /// The first of each pair must be at most the second.
  SmallVector<std::pair<IndexExpr, IndexExpr>> open;
  bool isFalse = false;
};

/// Fills a `fuse.block` on demand: asked for an element, it follows the tensor
/// back through views and elementwise ops until it comes to something stored.
class ElementBuilder {
public:
  ElementBuilder(KernelBuilder &kernel, Location loc, const Factors &factors);

  /// Adds a block over `shape` and has `fill` fill it. Where that would divide
  /// a coordinate, as behind a reshape, it starts again with the dimension in
  /// two, so that the schedule can order the parts freely.
  static Factors
  addBlock(KernelBuilder &kernel, Location loc, ArrayRef<IndexExpr> shape,
           function_ref<void(ElementBuilder &, const IndexList &)> fill);

  BlockOp getBlock() const { return block; }
  ImplicitLocOpBuilder &getBuilder() { return builder; }
  /// The current point, with one coordinate for each list of factors.
  const IndexList &getPoint() const { return point; }

  Value get(Value value, ArrayRef<IndexExpr> at);
  /// Like `get`, but from the definition even if the value is stored.
  Value compute(OpResult value, ArrayRef<IndexExpr> at);
  void write(Value element, FuseArg local);
  void write(Value element, FuseArg output, ArrayRef<IndexExpr> shape,
             ArrayRef<IndexExpr> at);

  /// Where an insertion or a scatter puts the element `at` of its source.
  IndexList placeInUpdated(Operation *update, ArrayRef<IndexExpr> at);
  /// The iteration that updates the element `at`, given its free loops.
  IndexList bindLoops(const Accumulation &accumulation, ArrayRef<IndexExpr> at,
                      ArrayRef<IndexExpr> freeLoops);
  /// Values of a linalg body in one iteration. `values` may give arguments.
  SmallVector<Value> evaluate(linalg::LinalgOp op, ArrayRef<IndexExpr> loops,
                              ValueRange roots, IRMapping values = {});

private:
  // ElementBuilder.cpp: coordinates and memory.
  Value constant(TypedAttr value);
  Value getHostScalar(Value value);
  Value materialize(IndexExpr expr);
  /// The coordinate that a value of this block stands for.
  IndexExpr getCoordinate(Value value);
  IndexExpr getCoordinateOf(OpFoldResult source);
  bool isUniform(IndexExpr expr) const;
  bool hasData(ArrayRef<IndexExpr> at) const;
  std::pair<AffineMapAttr, SmallVector<Value>>
  getAccessMap(ArrayRef<IndexExpr> shape, ArrayRef<IndexExpr> at);
  Value read(FuseArg arg, Type element, ArrayRef<IndexExpr> shape,
             ArrayRef<IndexExpr> at);
  Value readLocal(OpResult value, ArrayRef<IndexExpr> at);
  Value readStored(Value value, ArrayRef<IndexExpr> at);
  void noteDivisions(IndexExpr expr);
  Value branch(const Guard &guard, Type type, function_ref<Value()> ifTrue,
               function_ref<Value()> ifFalse);

  // ElementViews.cpp: ops that move elements.
  Value computeTensorOp(OpResult value, ArrayRef<IndexExpr> at);
  IndexList placeInSlice(OffsetSizeAndStrideOpInterface slice,
                         const llvm::SmallBitVector &dropped,
                         ArrayRef<IndexExpr> at);
  IndexList placeInScatter(tensor::ScatterOp scatter, ArrayRef<IndexExpr> at);
  /// The sign of `stride`, as 1 or -1, and its magnitude.
  std::pair<IndexExpr, IndexExpr> splitSign(IndexExpr stride);
  Value computeInsertion(tensor::InsertSliceOp insert, ArrayRef<IndexExpr> at);
  Value computePad(tensor::PadOp pad, ArrayRef<IndexExpr> at);
  Value choosePiece(Type type, IndexExpr position, ArrayRef<IndexExpr> starts,
                    size_t first, function_ref<Value(size_t)> getPiece);

  // ElementBodies.cpp: scalar code.
  Value computeLinalg(OpResult value, ArrayRef<IndexExpr> at);
  SmallVector<Value> iterate(const Accumulation &accumulation,
                             ArrayRef<IndexExpr> at, IndexList freeLoops,
                             ValueRange current);
  Value evaluateAt(Region &region, ArrayRef<IndexExpr> at);
  Value lookup(Value value, IRMapping &values);
  void emit(Operation &op, ArrayRef<IndexExpr> loops, IRMapping &values);
  void follow(Operation *op);
  /// The coordinate that `op` picks, if it is that of a broadcast.
  IndexExpr followBroadcast(Operation &op, ArrayRef<IndexExpr> loops,
                            IRMapping &values);

  KernelBuilder &kernel;
  IndexAlgebra &algebra;
  BlockOp block;
  /// `entry` builds what must not be in a branch or a loop.
  ImplicitLocOpBuilder builder, entry;
  /// One for each dimension of the block.
  IndexList extents, coordinates;
  IndexList point;
  /// A dimension of the block, and the length of the part to cut from it.
  std::optional<std::pair<size_t, IndexExpr>> wantedCut;
  bool isRecomputing = false;

  std::map<std::pair<const void *, IndexList>, Value> elements;
  DenseMap<Attribute, Value> entryValues;
  DenseMap<Value, IndexExpr> exprs;
  /// Symbols for indices that the block computes, and the algebra cannot.
  DenseMap<const IndexAtom *, Value> dataValues;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_ELEMENTBUILDER_H
