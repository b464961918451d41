//===- TensorOps.h - The ops that can go into a kernel ----------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_TENSOROPS_H
#define FUSE_LIB_FUSION_TENSOROPS_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::fuse {

/// Whether a device can hold a scalar or a tensor of `type`.
bool fitsDevice(Type type);

/// Whether `op` has a ranked tensor among its results.
bool isOnTensors(Operation *op);

/// Whether `op` is in the body of an op that computes elements.
bool isInsideTensorOp(Operation *op);

/// Whether `op` makes or reads the elements of tensors that a device can hold.
bool isTensorWork(Operation *op);

/// Whether `op` keeps the elements in their order, so that the host can do it.
bool isReshape(Operation *op);

/// Whether `op` only picks elements, widens them or makes constants, and so is
/// better repeated than stored.
bool isFree(Operation *op);

/// Whether `op` has an assertion, or a math function of many instructions.
bool isCostly(Operation *op);

/// Whether a kernel can run `op` on scalars, leaving aside what is inside it.
bool isScalarOp(Operation *op);

/// Whether `op` is scalar arithmetic, perhaps with control flow inside.
bool isScalarWork(Operation *op);

/// Reports the first op within `op` that cannot run in a kernel.
LogicalResult verifyBody(Operation *op);

/// A scalar counts as a tensor with no dimensions.
RankedTensorType getTensorType(Value value);

/// The one constant that all elements of `value` have, or null.
TypedAttr getSplat(Value value);

/// The destination of a `tensor.insert_slice` or a `tensor.scatter`.
Value getUpdated(Operation *update);

/// For each dimension of the tensor that a gather or a scatter indexes, that of
/// its slices which runs along it, or nothing where an index picks the place.
SmallVector<std::optional<int64_t>> getSliceDims(Value whole, Value slices,
                                                 Value indices,
                                                 ArrayRef<int64_t> indexedDims);

/// The part of a body that some values need. Assertions are always needed.
struct Slice {
  Slice(Block &body, ValueRange roots);

  SmallVector<Operation *> ops;
  /// The body's arguments, and values from outside, that the slice uses.
  SetVector<Value> inputs;
};

/// Whether `value` belongs to none of the regions of `op`.
bool isDefinedOutside(Value value, Operation *op);
/// The values that `op` or its regions use, less those it takes only sizes of.
SetVector<Value> getUsedValues(Operation *op);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_TENSOROPS_H
