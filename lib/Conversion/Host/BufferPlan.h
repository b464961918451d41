//===- BufferPlan.h - Where the allocations lie -----------------*- C++ -*-===//
//
// One that is returned is the caller's buffer for that result. The others lie
// in slots of the workspace, and those whose lives do not overlap share a slot:
//
//   | assertion flags | slots of static size | slots of dynamic size |
//
// A dynamic slot is as large as the largest tenant that it has in this call,
// which the shape function finds out.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_CONVERSION_HOST_BUFFERPLAN_H
#define FUSE_LIB_CONVERSION_HOST_BUFFERPLAN_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::fuse {

/// Every slot starts at a multiple of this many bytes in the workspace.
constexpr int64_t slotAlignment = 256;

/// The bytes of one tensor stay below this, so that no sum of them overflows.
constexpr int64_t maxTensorBytes = int64_t(1) << 48;

struct BufferPlacement {
  enum class Kind { Result, StaticOffset, DynamicSlot };
  Kind kind;
  /// The result's index, the offset in bytes, or the slot's index.
  int64_t value;
};

struct BufferPlan {
  DenseMap<Operation *, BufferPlacement> placements;
  /// For each result, whether it is certain to end up in the caller's buffer.
  SmallVector<bool> isInPlace;
  /// Where the dynamic slots begin.
  int64_t staticBytes = 0;
  int64_t numDynamicSlots = 0;
};

/// Returns the memref that holds `result`, or null for a scalar of the host.
Value getResultBuffer(Value result);

/// Gives what one iteration allocates for the next two buffers that take turns,
/// since a slot would otherwise be written while it is still being read.
void alternateLoopBuffers(func::FuncOp function);

/// Places every allocation. A result that has a donor takes none, because its
/// buffer may be the donor's.
FailureOr<BufferPlan> planBuffers(func::FuncOp function,
                                  ArrayRef<int64_t> donors,
                                  int64_t numAssertionFlags);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_BUFFERPLAN_H
