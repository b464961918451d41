//===- Scalars.h - Which scalars only the device has ------------*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_NORMALIZE_SCALARS_H
#define FUSE_LIB_FUSION_NORMALIZE_SCALARS_H

#include "mlir/IR/Builders.h"

namespace mlir::fuse {

/// Whether `scalar` matches, or any scalar that it is computed from.
bool dependsOn(Value scalar, function_ref<bool(Value)> matches);

/// Whether `scalar` depends on the elements of a tensor.
bool isOnDevice(Value scalar);

/// Whether `op` is a branch or a loop with such a scalar in control.
bool isControlledByDevice(Operation *op);

/// A zero of `type`, or of its element type.
Value createZero(ImplicitLocOpBuilder &builder, Type type);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_NORMALIZE_SCALARS_H
