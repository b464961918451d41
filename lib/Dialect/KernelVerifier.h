//===- KernelVerifier.h - Shapes and types across steps ---------*- C++ -*-===//
//
// One pass over a kernel's steps in order, so that each local is known before
// it is read. Whatever passes here can be scheduled.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_DIALECT_KERNELVERIFIER_H
#define FUSE_LIB_DIALECT_KERNELVERIFIER_H

#include "ArgTable.h"
#include "MapVerifier.h"

namespace mlir::fuse {

struct StepShape {
  /// What a block or a reduction visits, and the shape of the locals that a
  /// reduction or a matmul defines.
  StaticShape points, result;
};
using StepShapes = DenseMap<Operation *, StepShape>;

/// Those of a kernel that verifies.
StepShapes inferStepShapes(KernelOp kernel);

class KernelVerifier {
public:
  explicit KernelVerifier(KernelOp kernel) : args(kernel), maps(kernel) {}
  LogicalResult verifyStep(Operation *step);

  StepShapes shapes;

private:
  LogicalResult verify(BindShapeOp bind);
  static LogicalResult verifyScalarOp(Operation *op);

  // BlockVerifier.cpp
  FailureOr<StaticShape> getExtents(BlockOp block);
  LogicalResult verify(BlockOp block);
  LogicalResult verify(ReadOp read, BlockOp block, ArrayRef<int64_t> extents);
  LogicalResult verify(WriteOp write, BlockOp block, ArrayRef<int64_t> extents);
  LogicalResult verifyHint(Operation *access, FuseArg arg, BlockOp block);

  // ReductionVerifier.cpp
  static LogicalResult verifyCombiner(ReduceOp reduce, ArrayRef<Type> results,
                                      ArrayRef<Type> elements);
  LogicalResult verify(ReduceOp reduce);
  LogicalResult verify(MatmulOp matmul);
  FailureOr<ArgType> getOperandType(MatmulOp matmul, Attribute operand);

  ArgTable args;
  MapVerifier maps;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_DIALECT_KERNELVERIFIER_H
