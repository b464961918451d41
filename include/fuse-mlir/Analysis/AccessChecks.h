//===- AccessChecks.h - Keeping maps within their arguments -----*- C++ -*-===//
//
// A bound is checked as early as it can be. The ranges of a block's
// coordinates, and the comparisons that guard an access, prove most. The host
// checks what holds or fails for a whole launch. Only the rest costs
// instructions on the device: indices from data, and reads whose guard does not
// show enough.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_ACCESSCHECKS_H
#define FUSE_ANALYSIS_ACCESSCHECKS_H

#include "fuse-mlir/Analysis/KernelModel.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::fuse {

/// Holds if any of `margins`, which are expressions of sizes, is not negative.
struct HostCheck {
  IndexList margins;
  Location loc;
  /// What is wrong otherwise, as a predicate of the kernel.
  std::string fault;
};

struct DeviceCheck {
  /// The argument's dimensions in which to check.
  SmallVector<unsigned, 2> dims;
  /// A pattern to copy, which is in no kernel.
  cf::AssertOp assertion;
};

class CheckFinder;

class AccessChecks {
public:
  /// Finds none for a kernel that is marked `in_bounds`.
  explicit AccessChecks(KernelModel &model);

  ArrayRef<HostCheck> getHostChecks() const { return hostChecks; }
  /// Null if the read or write needs none.
  const DeviceCheck *getDeviceCheck(Operation *access) const;

private:
  friend class CheckFinder;

  SmallVector<HostCheck, 0> hostChecks;
  DenseMap<Operation *, DeviceCheck> deviceChecks;
  Block assertions;
};

/// Whether a read or write is skipped where an assertion before it has failed.
/// Only one that does arithmetic on coordinates can need that to stay in
/// bounds. The others stay free to be shared and to start early.
bool waitsForAssertions(Operation *access);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_ACCESSCHECKS_H
