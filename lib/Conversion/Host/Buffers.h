//===- Buffers.h - Aliases and lifetimes of memrefs -------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_HOST_BUFFERS_H
#define FUSE_LIB_CONVERSION_HOST_BUFFERS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::fuse {

/// Returns `buffer` and each value that may share its memory because it derives
/// from it.
SetVector<Value> getAliases(Value buffer);

/// Finds the buffer of which a memref is, on every path, a view of the whole.
/// Answers are remembered, so an instance must not outlive a change to views.
class BufferRoots {
public:
  Value get(Value view);

  /// Appends the allocations that are returned whenever they are made, if
  /// `value` is returned. Says whether one of them is `value` on every path.
  bool findReturnedAllocations(Value value,
                               SmallVectorImpl<memref::AllocOp> &found,
                               Region *scope = nullptr);

private:
  DenseMap<Value, Value> roots;
};

/// A span of positions in a function's text. It includes both ends.
struct Interval {
  int64_t begin = INT64_MAX;
  int64_t end = INT64_MIN;
};

/// Says when the contents of a buffer matter.
class BufferLifetimes {
public:
  struct Access {
    Operation *op;
    /// The op's own position, or that of a whole loop that repeats it.
    Interval interval;
    bool isRepeated;
  };

  explicit BufferLifetimes(func::FuncOp function);

  SmallVector<Access> getAccesses(Value buffer) const;
  Interval getLiveRange(Value buffer) const;

private:
  DenseMap<Operation *, Interval> positions;
};

/// Views the dense memref `buffer` with the type and sizes of `alloc`.
Value createViewLike(OpBuilder &builder, Value buffer, memref::AllocOp alloc);

/// Returns a new allocation that holds a copy of the dense memref `buffer`.
Value createCopy(OpBuilder &builder, Location loc, Value buffer);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_HOST_BUFFERS_H
