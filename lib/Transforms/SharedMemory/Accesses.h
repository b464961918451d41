//===- Accesses.h - Which buffers an op reads and writes --------*- C++ -*-===//
//
// Allocation and barrier placement see ops only through their declared effects.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_TRANSFORMS_SHAREDMEMORY_ACCESSES_H
#define FUSE_LIB_TRANSFORMS_SHAREDMEMORY_ACCESSES_H

#include "mlir/IR/Operation.h"

namespace mlir::fuse {

/// Up to this size a buffer's bytes matter less than a barrier does.
inline constexpr int64_t smallBufferBytes = 2048;

/// Which kind of wait ends an access that goes on after its op.
enum class Queue : uint8_t { None, Copies, Products, BulkStores };

struct Access {
  Operation *op;
  /// A kernel's argument, or the result of a `fuse.shared_alloc`.
  Value buffer;
  bool writes;
  /// While the access is in flight. Only barrier placement sets this.
  Queue queue = Queue::None;

  bool operator==(const Access &) const = default;
};

/// The accesses of `op` itself, apart from those of the ops in its regions. A
/// `fuse.inline` reads and writes each buffer whose address its body takes.
SmallVector<Access, 2> getAccesses(Operation *op);

/// Whether `op` itself moves a whole tile, which all threads do together.
bool accessesTile(Operation *op);

/// The queue that the accesses of `op` join.
Queue getQueue(Operation *op);

struct Wait {
  Queue queue = Queue::None;
  bool keepsNothing = false;
};

/// What `op` waits for.
Wait getWait(Operation *op);

/// Fails with an error unless each buffer in `kernel` is one of its arguments,
/// an allocation, or an inline region's name for one of those.
LogicalResult requireKnownBuffers(Operation *kernel);

} // namespace mlir::fuse

#endif // FUSE_LIB_TRANSFORMS_SHAREDMEMORY_ACCESSES_H
