//===- KernelBuilder.h - One kernel from a group of nodes -------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_KERNELBUILDER_H
#define FUSE_LIB_FUSION_KERNELBUILDER_H

#include "TensorGraph.h"
#include "fuse-mlir/Dialect/BlockOps.h"

namespace mlir::fuse {

/// A kernel that is in no module yet, and what a launch must pass to it.
struct FormedKernel {
  OwningOpRef<KernelOp> kernel;
  SetVector<Value> inputs, outputs, scalars;
  SetVector<const IndexAtom *> sizes;
  /// The ops whose work it does.
  SetVector<Operation *> ops;
  /// If not empty, why these nodes cannot share a kernel. One alone always can.
  StringRef refusal;
};

/// Each dimension of a shape as the product of some of a block's dimensions.
using Factors = SmallVector<IndexList, 4>;

class KernelBuilder {
public:
  /// `nodes` are in program order.
  static FormedKernel build(TensorGraph &graph, const Segment &segment,
                            ArrayRef<const Node *> nodes);

  /// A node's value within the kernel.
  struct Local {
    Factors factors;
    /// Null until the first read, which has `element` written.
    FuseArg arg;
    Value element = {};
    BlockOp block = {};
    /// Reduced dimensions stay, with size 1, after the others.
    size_t reducedDims = 0;
    /// If set, the value is NaN where this is true.
    FuseArg isNaN = {};
  };

  TensorGraph &getGraph() { return graph; }
  IndexAlgebra &getAlgebra() { return graph.getSizes().getAlgebra(); }
  IndexExpr resolve(IndexExpr size) { return segment.known.resolve(size); }
  IndexList getShape(Value value);
  IndexList getLoopExtents(linalg::LinalgOp op);

  bool defines(Value value) const { return locals.contains(value); }
  const Local &useLocal(Value value);
  FuseArg useInput(Value value);
  FuseArg useScalar(Value value);
  /// An expression of sizes, computed before the first step.
  Value useSize(IndexExpr size);
  BlockOp addBlock(Location loc, ArrayRef<IndexExpr> extents);

  void noteOp(Operation *op) { formed.ops.insert(op); }
  void refuse(StringRef reason) { formed.refusal = reason; }

private:
  KernelBuilder(TensorGraph &graph, const Segment &segment,
                ArrayRef<const Node *> nodes);

  void addNode(const Node &node);
  void addUpdate(OpResult value);
  void addReduction(const Node &node);
  /// A block that computes `value`, or copies it from its local.
  Local addDefinition(OpResult value, bool isCopy);
  FuseArg useOutput(Value value);
  LocalAttr addLocal();
  SmallVector<OpFoldResult> useSizes(ArrayRef<IndexExpr> sizes);
  void bindShape(FuseArg arg, Value value);
  void finish();

  TensorGraph &graph;
  const Segment &segment;
  ArrayRef<const Node *> nodes;
  FormedKernel formed;
  /// One builds sizes and their bindings, and the other the steps after them.
  ImplicitLocOpBuilder prologue, steps;
  DenseMap<Value, Local> locals;
  std::map<IndexExpr, Value> sizeValues;
  unsigned localCount = 0;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_KERNELBUILDER_H
