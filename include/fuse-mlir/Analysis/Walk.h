//===- Walk.h - How a launch covers a kernel's points -----------*- C++ -*-===//
//
// Every schedule sees a kernel as a matrix. The *outer* axis runs over all
// dimensions that the kernel's results share, flattened; thread blocks divide
// it among them. An *inner* axis runs over what is left of an output, or over
// the dimensions of a reduction. Either axis may be cut into vectors.
//
//   flat elementwise   no inner axis
//   transposition      both axes in vectors, both divided over the grid
//   row reduction      inner axis in vectors, inside one thread block
//   column reduction   outer axis in vectors, inner axis inside one block
//   short columns      the same inside one thread; if the vectors are narrow,
//                      the slow outer dimensions are set aside as a *batch*
//   fallback           each reduction is a loop of its own thread
//   matrix product     one walk for the result and one for each factor, with
//                      the dimensions that all of them share as the batch
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_WALK_H
#define FUSE_ANALYSIS_WALK_H

#include "fuse-mlir/Analysis/KernelModel.h"

namespace mlir::fuse {

enum class Sweep {
  /// Outputs' inner axes are divided over the grid, and reductions are loops.
  Grid,
  /// A thread block covers all of each inner axis, and reduces it together.
  Tile,
  /// Each dimension of the root is an axis, which shows what depends on which.
  Probe,
};

/// A split reduction is two launches. The first leaves each chunk's result in
/// scratch buffers, which follow the kernel's own; the second reduces those.
enum class Phase { Whole, Partial, Combine };

/// The most chunks that a reduction is split into.
constexpr int64_t maxChunks = 1024;

/// The largest index for 32 bits. It leaves room for a tile, or a grid's
/// stride, to overshoot.
constexpr int64_t max32BitIndex = (1LL << 31) - (1LL << 24);

/// A block that has effects, with its dimensions from slowest to fastest.
struct Root {
  BlockOp block;
  DimOrder outer, inner;
  DimOrder batch = {};
};

/// One operand of the multiplication that a reduction sums, seen as a matrix.
struct Factor {
  Operation *step;
  /// The step's coordinates, in terms of the three symbols below. The factor
  /// does not depend on any other coordinate in them.
  IndexList point;
  IndexExpr batch, outer, inner;
  unsigned operand;
  /// If narrower than the operand, the type that it was extended from.
  Type type;
  bool isUnsigned = false;
};

/// How a column reduction keeps its accesses wide on rows that start anywhere.
/// TraceStrips.cpp has the picture.
struct Strips {
  /// Of each row that a thread block reads. The last is also the next block's.
  static constexpr int64_t vectors = 16;
  static int64_t countColumns(int64_t width) { return (vectors - 1) * width; }
  /// A tile has one strip for each way in which a row can be misaligned.
  static int64_t countTileVectors(int64_t width) { return vectors * width; }
  /// The room for a tile's totals, with gaps that keep lanes in different
  /// banks.
  static int64_t countTotals(int64_t width) {
    return countTileVectors(width) * width + 32;
  }

  /// The walk is right only if every class has a row, and pays only with many.
  static constexpr int64_t minRows = 64;
  /// Shorter rows have too many edges.
  static constexpr int64_t minRowVectors = 4 * vectors;

  /// Their product is the outer extent.
  IndexExpr batchExtent, rowLength;
  /// Where the rows of the largest operand begin, in elements.
  IndexExpr start, batchStride, rowStride;
};

/// Rows that are contiguous only in parts, as when a reduction passes over a
/// dimension that it keeps. Each piece has edges of its own.
struct Pieces {
  /// Shorter pieces have too many edges.
  static constexpr int64_t minVectors = 8;

  IndexExpr length;
  /// The symbol that stands for a piece's place in its row.
  IndexExpr number;
};

/// Neighbours along a slow outer dimension that one thread takes together. If
/// their windows overlap, they share loads.
struct Stack {
  /// The dimension's place among those of each root. `height` divides it.
  unsigned place;
  int64_t height;
};

struct Walk {
  SmallVector<Root, 2> roots;
  /// If set, this is traced in place of roots.
  std::optional<Factor> factor;
  /// Reductions that the schedule computes by its own means.
  SmallVector<Operation *> givens;
  IndexExpr outerExtent;
  /// Null if there is no batch.
  IndexExpr batchExtent;
  Sweep sweep = Sweep::Grid;
  int64_t outerWidth = 1;
  int64_t innerWidth = 1;
  /// How far apart the lanes of an outer vector are. If over 1, they are rows
  /// that are misaligned alike, and so have the same columns in their vectors.
  int64_t outerStride = 1;
  /// If set, the address at which a row or a piece starts. Vectors are then
  /// placed at aligned addresses: a row's axis has whole vectors only, and a
  /// second one has the elements before and after those, out of order.
  IndexExpr rowStart;
  std::optional<Pieces> pieces;
  std::optional<Strips> strips;
  /// If set, the outer axis counts whole stacks.
  std::optional<Stack> stack;
  /// Sizes that are taken to be multiples of a number. The host checks them.
  SmallVector<std::pair<const IndexAtom *, int64_t>> multiples;
  /// Dynamic strides that are taken to be 1, likewise.
  SmallVector<const IndexAtom *> unitStrides;
  /// Whether a thread's own loop takes all of a short dimension in each step,
  /// whose places are then constants: a row of a window, or a column if the
  /// walk has stacks.
  bool unrolls = false;
  unsigned indexBits = 32;
  Phase phase = Phase::Whole;
  /// The chunks of a split product. A split reduction leaves that to the
  /// launch.
  int64_t productChunks = 0;

  bool hasInnerDims() const {
    return llvm::any_of(roots,
                        [](const Root &root) { return !root.inner.empty(); });
  }
  /// Whether threads take the points of the outer axis, and nothing else.
  bool isOneLine() const {
    return sweep == Sweep::Grid && !batchExtent && !factor && !hasInnerDims();
  }
  /// Whether a factor's depth is outer, and in vectors of a window's taps.
  bool hasTaps() const { return factor && outerWidth > 1; }
  /// Whether vectors follow the alignment of rows that start anywhere.
  bool isShifted() const { return rowStart || strips; }
};

/// One walk for each launch that the kernel needs: usually one, and more only
/// if its outputs have no outer axis in common, or if it stores locals.
SmallVector<Walk, 1> partitionKernel(KernelModel &model);

/// The walks that move the fastest outer dimensions of `walk` to the inner
/// axis.
SmallVector<Walk, 1> getShorterWalks(KernelModel &model, const Walk &walk);

/// The walks that set the slowest outer dimensions of `walk` aside as a batch,
/// from none of them to all but one.
SmallVector<Walk, 1> getBatchedWalks(KernelModel &model, const Walk &walk);

/// The walks that take `walk`, which is one line, in stacks of up to `tallest`.
SmallVector<Walk, 0> getStackedWalks(KernelModel &model, const Walk &walk,
                                     int64_t tallest);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_WALK_H
