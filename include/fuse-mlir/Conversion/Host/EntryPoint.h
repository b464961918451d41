//===- EntryPoint.h - How to call a compiled function -----------*- C++ -*-===//
//
// Tensors are dense memrefs in device memory. A status is 0, or one plus the
// index of the assertion that failed; the other results are then zero.
//
//   shape: (for each argument, its dynamic sizes or its scalar value)
//       -> (i32 status, workspace bytes, dynamic sizes of each result,
//           offsets that only the core function needs)
//
//   core:  (arguments, a memref for each result that is on the device,
//           memref<?xi8> workspace, !gpu.async.token)
//       -> (i32 status, each scalar result that the host computes)
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_CONVERSION_HOST_ENTRYPOINT_H
#define FUSE_CONVERSION_HOST_ENTRYPOINT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <string>

namespace mlir::fuse {

/// On a `gpu.memcpy` of a core function: why it is there, for the report.
inline constexpr llvm::StringLiteral copyReasonAttrName = "fuse.reason";

/// Kept as the attribute `fuse.entry_point` of the core function.
struct EntryPoint {
  /// Returns nothing unless `function` is a core function.
  static std::optional<EntryPoint> get(func::FuncOp function);
  void attachTo(func::FuncOp core) const;

  /// The memref that stands for an argument or a result of type `type` on the
  /// device: itself, a dense one for a tensor, or a 0-d one for a scalar.
  static MemRefType getBufferType(Type type);

  /// The name and type that the function had in the source.
  std::string name;
  FunctionType type;
  /// Empty where an argument has no name.
  SmallVector<std::string> argumentNames;
  std::string shapeFunction;
  /// For each result, the argument that is donated to it, or -1.
  SmallVector<int64_t> donors;
  /// For each result, whether it is a scalar that the host computes.
  SmallVector<bool> isOnHost;
  /// Messages, each after its place in the source.
  SmallVector<std::string> assertions;
  /// The first this many assertions are checked on the device. The workspace
  /// starts with a byte for each, which the caller clears and a failure sets.
  int64_t numAssertionFlags = 0;
};

} // namespace mlir::fuse

#endif // FUSE_CONVERSION_HOST_ENTRYPOINT_H
