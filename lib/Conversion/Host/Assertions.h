//===- Assertions.h - Failing without aborting or trapping ------*- C++ -*-===//
//
// Upstream lowers `cf.assert` to `abort` on the host, and on the device to a
// trap, which kills the caller's CUDA context.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_HOST_ASSERTIONS_H
#define FUSE_LIB_CONVERSION_HOST_ASSERTIONS_H

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace mlir::fuse {

/// Such as "model.mlir:12:5: sizes differ".
std::string describe(cf::AssertOp assertion);

/// The location for an assertion that stands for all of `twins`. Its
/// description names each of their places.
Location getSharedLocation(ArrayRef<cf::AssertOp> twins);

/// The assertions in a module's tile kernels, which share one numbering.
struct DeviceAssertions {
  SmallVector<std::string> messages;
  /// For each kernel that asserts, one more than the last flag that it sets.
  DenseMap<StringAttr, int64_t> numFlags;
};

/// Makes a failed assertion in a tile kernel set its own byte in a new last
/// output, `memref<numFlags x i8>`, and skip the rest of its `fuse.map` region.
/// All threads that store to a byte store the same value. Launches are not
/// updated.
FailureOr<DeviceAssertions> lowerDeviceAssertions(ModuleOp module);

/// The way out of a function whose first result is a status.
class FailureExit {
public:
  explicit FailureExit(func::FuncOp function) : function(function) {}

  /// Before `op`, returns `status` and zeros unless `isFine`. `op` must be
  /// directly in the function.
  void leaveUnless(Operation *op, Value isFine, Value status);

  /// Turns each `cf.assert` of the host into a way out, and appends its
  /// message.
  void lowerAssertions(SmallVectorImpl<std::string> &messages);

private:
  Block *getBlock();

  func::FuncOp function;
  Block *block = nullptr;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_ASSERTIONS_H
