//===- KeyLoop.h - The loop of attention, and its two products --*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_KEYLOOP_H
#define FUSE_LIB_SCHEDULE_KEYLOOP_H

#include "ProductEmitter.h"

namespace mlir::fuse {

class KeyLoop {
public:
  /// Starts to fetch for `steps` steps. Afterwards the builder is in the scope
  /// of the warps that compute.
  static std::unique_ptr<KeyLoop> create(ProductEmitter &product,
                                         Placement tile, Value steps);
  virtual ~KeyLoop() = default;

  /// Adds the step's values, times `weights`, to `sums`.
  using Weigh = function_ref<Value(Value weights, Value sums)>;
  /// `products` are those of the queries and the step's keys.
  using Body = function_ref<SmallVector<Value>(Value step, Value products,
                                               Weigh weigh, ValueRange state)>;

  /// Runs the steps from where the last call stopped, up to `end`.
  virtual SmallVector<Value> runUntil(Value end, ValueRange state,
                                      Body body) = 0;
  virtual void finish() {}
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_KEYLOOP_H
