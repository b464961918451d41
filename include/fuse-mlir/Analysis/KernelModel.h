//===- KernelModel.h - A block-level kernel's symbolic shapes ---*- C++ -*-===//

#ifndef FUSE_ANALYSIS_KERNELMODEL_H
#define FUSE_ANALYSIS_KERNELMODEL_H

#include "fuse-mlir/Analysis/IndexExpr.h"
#include "fuse-mlir/Dialect/BlockOps.h"
#include "fuse-mlir/Dialect/BufferReuse.h"

namespace mlir::fuse {

class AccessChecks;

/// Where the host finds the value of a symbol.
struct SizeSource {
  enum class Kind { Size, Scalar, Dim, Stride, Offset };
  Kind kind;
  /// A position among the launch's sizes, its scalars, or its buffers.
  unsigned position;
  unsigned dim = 0;
  /// The symbol is that value divided by this, with no remainder.
  int64_t factor = 1;
};

/// Dimensions from the slowest to the fastest.
using DimOrder = SmallVector<unsigned, 4>;

/// Gives every buffer and step of a verified kernel a shape in terms of as few
/// symbols as the kernel's accesses allow.
class KernelModel {
public:
  /// Buffers are the inputs and then the outputs. Strides count elements.
  struct Buffer {
    Type element;
    IndexList shape, strides;
    IndexExpr offset;
  };

  /// One element of a buffer, as an offset from its first element.
  struct Address {
    unsigned buffer;
    IndexExpr offset;
  };

  /// Two sizes that `op` takes to be equal, which only the launch can confirm.
  struct Requirement {
    IndexExpr lhs, rhs;
    Operation *op;
  };

  /// What is settled before a kernel is scheduled.
  struct Memory {
    SmallVector<Update> updates;
    /// How many of the last outputs hold a local. Each is written by a launch
    /// of its own, and later steps load it.
    unsigned storedLocals;
  };

  explicit KernelModel(KernelOp kernel, Memory memory = {{}, 0});
  ~KernelModel();

  KernelOp getKernel() const { return kernel; }
  IndexAlgebra &getAlgebra() { return algebra; }
  ArrayRef<Buffer> getBuffers() const { return buffers; }
  ArrayRef<Requirement> getRequirements() const { return requirements; }
  const AccessChecks &getChecks() const { return *checks; }
  const Memory &getMemory() const { return memory; }
  bool isStoredLocal(FuseArg arg) const;
  /// The blocks that have to share a walk with `block`, since they see a buffer
  /// that is updated in place. Null if it sees none.
  const RowGroup *getRowGroup(BlockOp block) const;

  /// The points that a step visits. Those of a reduction include its reduced
  /// dimensions, and those of a matmul are `[..., M, N, K]`.
  const IndexList &getExtents(Operation *step) const {
    return extents.at(step);
  }
  /// The shape of a FuseArg, a quantised operand or a list of sizes.
  IndexList getShape(Attribute source);
  /// An `index` value that is defined outside the steps, or null.
  IndexExpr getUniform(Value value) const { return uniforms.lookup(value); }
  /// A scalar shape or a scalar of type `index`, or null.
  IndexExpr getUniform(FuseArg arg) const;
  /// The `fuse.write` or the step that defines `arg`, or null if a read of it
  /// computes nothing.
  Operation *getWriter(FuseArg arg) const {
    return isStoredLocal(arg) ? nullptr : writers.lookup(withoutHint(arg));
  }
  /// That of an input or an output.
  const Buffer &getBuffer(FuseArg arg) const;

  /// Where `arg` has `coordinates`, if it is a buffer or a view of one.
  std::optional<Address> getAddress(FuseArg arg,
                                    ArrayRef<IndexExpr> coordinates);
  /// The coordinates in `arg` that `point` reads when no map is given.
  IndexList broadcast(Attribute arg, ArrayRef<IndexExpr> point);

  /// For each dimension of `block`, the estimated distance in memory between
  /// neighbouring points of a read or write. Empty if that is not to a buffer.
  SmallVector<double> estimateStrides(BlockOp block, Operation *access);
  /// The order in which to walk a step, by its axis and ref layout, or by its
  /// source's.
  DimOrder getOrder(Operation *step);

  /// Null for a symbol that is not a size, such as a coordinate.
  const SizeSource *getSource(const IndexAtom *symbol) const;
  /// The symbol for `size / factor`, given that `factor` divides it.
  IndexExpr getQuotient(const IndexAtom *size, int64_t factor);
  /// The nominal value of a size or of a quotient, and 0 for other symbols.
  double getNominalValue(const IndexAtom *symbol) const;
  double estimate(IndexExpr expr) const;
  /// An expression of sizes, in the user's terms.
  std::string describe(IndexExpr expr) const;

  /// Whether a trace has given up at maxEvaluations. All traces are then void.
  bool isTooLarge() const { return tooLarge; }
  void markTooLarge() { tooLarge = true; }
  /// How often one point of a walk may evaluate a block.
  static constexpr size_t maxEvaluations = 4096;

private:
  IndexExpr addSymbol(SizeSource source);
  void addBuffer(MemRefType type);
  IndexList getSizes(ArrayRef<int64_t> sizes, ValueRange dynamic);
  void require(Operation *op, IndexExpr lhs, IndexExpr rhs);
  void requireBroadcast(Operation *op, Attribute arg,
                        ArrayRef<IndexExpr> shape);
  void requireViewFits(Operation *op, FuseArg arg);
  void addStep(BlockOp block);
  void addStep(ReduceOp reduce);
  void addStep(MatmulOp matmul);
  void addStep(BindShapeOp bind);
  void resolveAll();
  /// The dimension of a buffer whose stride is, or is expected to be, 1.
  unsigned guessFastestDim(unsigned buffer);
  SmallVector<double> estimateStrides(ArrayRef<IndexExpr> shape, FuseArg arg,
                                      std::optional<AffineMap> map,
                                      ValueRange symbols);

  KernelOp kernel;
  Memory memory;
  std::vector<RowGroup> rowGroups;
  std::unique_ptr<AccessChecks> checks;
  SmallVector<unsigned> fastestDims;
  bool tooLarge = false;
  IndexAlgebra algebra;
  IndexEquations equations;
  SmallVector<Buffer> buffers;
  IndexList indexScalars;
  SmallVector<Requirement> requirements;
  DenseMap<Value, IndexExpr> uniforms;
  DenseMap<Operation *, IndexList> extents;
  DenseMap<FuseArg, Operation *> writers;
  DenseMap<const IndexAtom *, SizeSource> sources;
  DenseMap<std::pair<const IndexAtom *, int64_t>, IndexExpr> quotients;
};

/// The FuseArg that a `fuse.read` or `fuse.write` names; null for other ops.
FuseArg getAccessedArg(Operation *op);

/// The input or output behind a view, or `arg` itself, without its hint.
FuseArg getUnderlyingArg(FuseArg arg);

/// Dimensions by falling stride. Those with no stride come first.
DimOrder orderByStrides(ArrayRef<double> strides);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_KERNELMODEL_H
