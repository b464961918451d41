//===- MapVerifier.h - Faults that the types show in a map ------*- C++ -*-===//

#ifndef FUSE_LIB_DIALECT_MAPVERIFIER_H
#define FUSE_LIB_DIALECT_MAPVERIFIER_H

#include "fuse-mlir/Dialect/BlockOps.h"

namespace mlir::fuse {

/// Refuses an access that is sure to leave its argument, or to write an element
/// a second time. What depends on sizes or on data is left to AccessChecks.
class MapVerifier {
public:
  explicit MapVerifier(KernelOp kernel) : isPromised(kernel.getInBounds()) {}

  /// For a read that has a map.
  LogicalResult verify(ReadOp read, ArrayRef<int64_t> extents,
                       ArrayRef<int64_t> shape) const;
  /// For every write to an output, in order.
  LogicalResult verify(WriteOp write, ArrayRef<int64_t> extents,
                       MemRefType buffer);

  /// An access, with its constant symbols folded into its map.
  struct Access {
    Operation *op;
    AffineMap map;
    SmallVector<int64_t> extents;
    /// For each result, the least and the largest value that it may have. Most
    /// questions end there, with no search.
    SmallVector<std::pair<int64_t, int64_t>> box = {};
  };

private:
  bool isPromised;
  DenseMap<FuseArg, SmallVector<Access, 1>> writes;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_DIALECT_MAPVERIFIER_H
