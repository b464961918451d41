//===- LoadRing.h - A gather that runs several steps ahead ------*- C++ -*-===//
//
// ptxas moves a load to registers as close to its use as it can, even from one
// step to the end of the last. A copy to shared memory stays where it is put.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_SCHEDULE_LOADRING_H
#define FUSE_LIB_SCHEDULE_LOADRING_H

#include "TileBuilder.h"

namespace mlir::fuse {

/// Stands in for the gathers of one load, which the caller leaves unused. New
/// ops go just before the gather that is given.
class LoadRing {
public:
  /// `isPadded` suits readers that take four runs of each of several rows.
  LoadRing(GatherOp like, int64_t stages, bool isPadded);

  /// Starts to copy what `gather` would load, if `exists`.
  void copy(GatherOp gather, Value exists, Value stage);
  /// What `gather` would load, once that has landed in `stage`.
  Value read(GatherOp gather, Value stage);

private:
  SmallVector<Value> getWindow(Value stage, int64_t column = 0);
  Value load(ArrayRef<int64_t> shape, ValueRange window);

  TileBuilder builder;
  /// The tile has `rows` by `runs` runs of `length` elements.
  int64_t rows, runs, length;
  /// For single elements, such as scales, whose lanes lie along the rows.
  bool isTransposed;
  /// A copy takes at least a word. If this is not 1, each element comes with
  /// the others in its word, and they are that many.
  int64_t perWord = 1;
  Value ring;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_LOADRING_H
