//===- TilePlan.h - The part of a walk that one block takes -----*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_TILEPLAN_H
#define FUSE_LIB_SCHEDULE_TILEPLAN_H

#include "fuse-mlir/Analysis/Trace.h"
#include "fuse-mlir/Target/Chip.h"

namespace mlir::fuse {

enum class Schedule {
  /// Elementwise, over all points as one line.
  Flat,
  /// Elementwise, row by row, so that no column is found by a division.
  Lines,
  /// Elementwise, in squares, for operands that run in different directions.
  Squares,
  /// Reductions along memory.
  Rows,
  /// Reductions across memory.
  Columns,
  /// Each thread reduces on its own. Right for any kernel.
  Serial,
  /// A matrix product and its epilogue.
  Product,
  /// Two products with an online softmax between them.
  Attention,
};

struct AxisTile {
  int64_t vectors = 1;
  /// Whether a thread block steps along the axis. Otherwise one tile covers it,
  /// or the grid does.
  bool isLooped = false;
  /// Whether tiles that lie wholly within the axis get code of their own, which
  /// has no masks for it.
  bool isPeeled = false;
  /// How many totals a looped reduction keeps, if fewer than one to a vector.
  /// Where order matters, each is that of a stretch, and the default is one.
  std::optional<int64_t> totals = std::nullopt;
};

struct TilePlan {
  int64_t warps = 4;
  /// By axis. Serial and dead axes have no entry.
  using Tiles = llvm::SmallDenseMap<const TraceAxis *, AxisTile>;
  Tiles tiles = Tiles();

  AxisTile operator[](const TraceAxis &axis) const {
    return tiles.lookup(&axis);
  }
};

/// Rows of dynamic length are held in registers if there is a `capacity`, in
/// elements, and looped over otherwise.
TilePlan tile(Schedule schedule, const Trace &trace, const Chip &chip,
              std::optional<int64_t> capacity = std::nullopt);

/// Gives a thread no more than `mostVectors`.
TilePlan tileFlat(const Trace &trace, const Chip &chip,
                  int64_t mostVectors = INT64_MAX);
TilePlan tileLines(const Trace &trace);
TilePlan tileSquares(const Trace &trace);
TilePlan tileRows(const Trace &trace, const Chip &chip,
                  std::optional<int64_t> capacity);
TilePlan tileColumns(const Trace &trace, const Chip &chip);
TilePlan tileSerial(const Trace &trace, const Chip &chip);

/// Whether a reduction runs over a window, as a pooling does, and its terms are
/// so cheap that a row of them at once pays and fits the registers.
bool hasCheapWindow(const Trace &trace);

/// The live inner axes that have a place in the tile, but not their edges.
SmallVector<const TraceAxis *> getTiledAxes(const Trace &trace);

/// The most vectors along any of those, and at least 1, if all are static.
std::optional<int64_t> findLongestAxis(const Trace &trace);

/// Whether anything varies along one of those after a reduction has ended.
bool readsAgain(const Trace &trace);

/// How many elements of each tile a thread has the registers for.
int64_t getElementBudget(const Trace &trace);

/// How many rows of an outer vector a thread has the registers for.
int64_t getRowBudget(const Trace &trace, bool isNarrow);

/// How many elements a thread should take if it has much to set up, and they
/// are cheap enough for that to show. Otherwise 0.
int64_t getCheapElementBudget(const Trace &trace);

/// The narrowest vector of the largest accesses, if it is under 16 bytes and
/// the kernel is so cheap that masks and addresses would be most of it.
std::optional<int64_t> findNarrowWidth(const Trace &trace);

/// Whether such a kernel moves 16-bit elements one at a time.
bool movesHalfWords(const Trace &trace);

/// How many vectors a thread takes in each step along a looped axis.
int64_t getVectorsPerStep(const Trace &trace, int64_t width);

/// The longest row, in elements, that a thread block can hold in registers.
int64_t getMaxCapacity(const Trace &trace);

/// `wanted`, or the power of two that covers `axis` if that is smaller.
int64_t clipTile(const TraceAxis &axis, int64_t wanted);

/// At most `wanted` warps, and no more than `vectors` keep busy.
int64_t clipWarps(int64_t vectors, int64_t wanted);

/// Whether tiles of `vectors` leave no part of a tile outside `axis`.
bool coversExactly(const TraceAxis &axis, int64_t vectors);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_TILEPLAN_H
