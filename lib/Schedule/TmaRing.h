//===- TmaRing.h - Tiles that TMA moves, and warp scopes --------*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_TMARING_H
#define FUSE_LIB_SCHEDULE_TMARING_H

#include "FactorStream.h"

namespace mlir::fuse {

/// Stages in shared memory for the tiles of one window.
class TmaRing {
public:
  TmaRing(KernelShell &shell, TileBuilder &builder, const Plane &plane,
          const TmaWindow &window, int64_t stages);
  /// Another window of the same plane, in the memory of `lender`.
  TmaRing(const TmaRing &lender, const TmaWindow &window);

  /// `tile` has the place among the matrix's rows as `outer`.
  void load(Placement tile, Value stage, Value mbarriers);
  void store(Value matrix, Placement tile);
  /// What has landed in the first stage.
  Value read();

  StagedMatrix getStage(Value stage) const {
    return {ring, stage, plane.isTransposed};
  }

private:
  SmallVector<Value> getWindowOffsets(Placement tile);
  Value createView();

  KernelShell &shell;
  TileBuilder &builder;
  const Plane &plane;
  const TmaWindow &window;
  Value view = createView();
  Value ring;
};

/// `count` mbarriers, whose phases end after `arrivals`.
Value allocateMBarriers(TileBuilder &builder, int64_t count, int64_t arrivals);

/// Passes the stages of some rings to and fro between a producer and their
/// consumers. Both sides number what goes through, from 0, as *slices*.
class Handover {
public:
  /// `loads` make up one slice.
  Handover(KernelShell &shell, TileBuilder &builder, int64_t stages,
           int64_t loads);

  /// Waits until the slice's stage is free, and returns it.
  Value acquire(Value slice);
  /// Where the loads are to arrive.
  Value getFull() const { return full; }
  /// Waits until the slice has landed, and returns its stage.
  Value await(Value slice);
  void release(Value slice);

private:
  Value getStage(Value slice);
  Value getLap(Value slice);

  TileBuilder &builder;
  Value stages, full, empty;
};

/// Ends the kernel with a warpgroup that runs `produce`, and leaves the builder
/// in the scope of the others.
void specializeWarps(TileBuilder &builder, int64_t consumerWarps,
                     function_ref<void()> produce);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_TMARING_H
