//===- FactorStream.h - Tiles of factors, fetched ahead of use --*- C++ -*-===//
//
// A factor that is a plain load is copied into a ring in shared memory, several
// steps ahead. Any other is computed when it is used, from loads that have
// rings of their own or were made one step ahead into registers; layout
// inference decides whether it passes through shared memory after that.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_SCHEDULE_FACTORSTREAM_H
#define FUSE_LIB_SCHEDULE_FACTORSTREAM_H

#include "LoadRing.h"
#include "TileEmitter.h"

namespace mlir::fuse {

/// A matrix in a stage of a ring.
struct StagedMatrix {
  Value ring, stage;
  /// Whether the ring holds its transpose.
  bool isTransposed = false;

  /// Stores `matrix` in a ring of its own.
  static StagedMatrix store(TileBuilder &builder, Value matrix);
  /// Where it starts in the ring. A null stage is the first.
  SmallVector<Value> getOffsets(TileBuilder &builder) const;
  /// Part `index` of `dim`, if that is cut into parts of `length`.
  Value load(TileBuilder &builder, unsigned dim, Value index,
             int64_t length) const;
};

class FactorStream {
public:
  /// `depth` is the plane's axis that is summed over.
  FactorStream(KernelShell &shell, TileBuilder &builder, const Plane &plane,
               const TraceAxis &depth, Placement placement, int64_t stages);

  Value countSteps();
  /// Makes step `i` mean tile `first + i * stride`.
  void interleave(Value first, Value stride) { turn = {first, stride}; }
  bool isCopied() const { return copied; }
  bool hasCopies() const { return copied || !plane.ringedLoads.empty(); }
  /// Starts to copy the tile of `step`, if `exists`, to a stage of the ring.
  void copy(Value step, Value exists, Value stage);
  /// Makes the loads that are not copied. A null `exists` is true.
  SmallVector<Value> fetch(Value step, Value exists = {});
  /// Moves a matrix of taps from its registers to shared memory, so that the
  /// next fetch can have them.
  void release(Value step, Value stage, ValueRange fetched);
  /// The matrix of `step`, with zeros past the depth's end.
  Value take(Value step, Value stage, ValueRange fetched);
  /// The same, left in shared memory.
  StagedMatrix takeStaged(Value step, Value stage, ValueRange fetched);
  size_t getNumFetched() const { return loads.size(); }

private:
  void enter(Value step, Value exists = nullptr);
  /// Emits `load`, and finds it behind the ops that repeat its elements.
  GatherOp emitGather(TraceNode *load);
  Value emitMatrix();
  Value compute(Value step, Value stage, ValueRange fetched);
  void copyFactor(Value exists, Value stage);
  SmallVector<Value> getWindow(Value stage);

  KernelShell &shell;
  TileBuilder &builder;
  const Plane &plane;
  const TraceAxis &depth, &looped;
  TileEmitter emitter;
  /// Outer by inner.
  TileShape shape;
  TraceNode *copied;
  Value ring;
  std::optional<std::pair<Value, Value>> turn;
  SmallVector<TraceNode *> loads;
  /// Whether the only load is padded as it is fetched, while its masks are
  /// known.
  bool fetchesMatrix = false;
  int64_t stages;
  /// For the plane's ringed loads, from the first copy on.
  SmallVector<LoadRing, 2> loadRings;
};

/// A loop that has each step's tiles of some factors ready when it gets there.
class Pipeline {
public:
  /// The tiles of one step, by the number of their stream.
  class Tiles {
  public:
    Value take(size_t stream) const;
    StagedMatrix takeStaged(size_t stream) const;

  private:
    friend Pipeline;
    Tiles(ArrayRef<FactorStream *> streams, Value step, Value stage,
          ValueRange fetched)
        : streams(streams), step(step), stage(stage), fetched(fetched) {}
    ValueRange getFetched(size_t stream) const;

    ArrayRef<FactorStream *> streams;
    Value step, stage;
    ValueRange fetched;
  };
  using Body = function_ref<SmallVector<Value>(Value step, const Tiles &tiles,
                                               ValueRange state)>;

  /// Starts to fetch the first steps.
  Pipeline(KernelShell &shell, TileBuilder &builder,
           ArrayRef<FactorStream *> streams, int64_t stages, Value steps);

  /// Runs the steps from where the last call stopped, up to `end`.
  SmallVector<Value> runUntil(Value end, ValueRange state, Body body);
  /// Frees the rings.
  void finish();

private:
  SmallVector<Value> runStep(Value step, ValueRange carried, Body body);
  Value exists(Value step);
  void copy(Value step, Value stage);
  SmallVector<Value> fetch(Value step, Value exists = {});

  KernelShell &shell;
  TileBuilder &builder;
  SmallVector<FactorStream *, 2> streams;
  int64_t stages;
  Value steps, next;
  bool hasCopies;
  SmallVector<Value> fetched;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_FACTORSTREAM_H
