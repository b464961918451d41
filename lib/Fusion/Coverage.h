//===- Coverage.h - Assertions that no result would reach -------*- C++ -*-===//
//
// Elements are computed on demand, so an assertion in a body is checked only
// where some result needs that element. Usually that is everywhere. Where it is
// not, as under a slice, the op has to be computed in full for its own sake.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_FUSION_COVERAGE_H
#define FUSE_LIB_FUSION_COVERAGE_H

#include "Sizes.h"

namespace mlir::fuse {

class Coverage {
public:
  explicit Coverage(Sizes &sizes) : sizes(sizes) {}

  /// Notes that all of `value` is stored.
  void addWhole(Value value);
  /// Whether what is read of the results of `op` reaches all its assertions.
  bool reachesAssertions(Operation *op) const;
  /// Passes on what is read of `result` to its sources. Its readers go first.
  void visit(OpResult result);

private:
  /// Dimensions, one bit each, such that for all coordinates in them some
  /// element is read.
  using Dims = uint32_t;

  void add(Value value, Dims dims);
  void visit(linalg::LinalgOp op, OpResult result, Dims dims);

  Sizes &sizes;
  /// Has no entry for a value that may not be read at all.
  DenseMap<Value, Dims> covered;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_COVERAGE_H
