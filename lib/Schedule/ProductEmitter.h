//===- ProductEmitter.h - Tile kernels for matmul and attention -*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_PRODUCTEMITTER_H
#define FUSE_LIB_SCHEDULE_PRODUCTEMITTER_H

#include "FactorStream.h"
#include "TmaRing.h"

namespace mlir::fuse {

/// Fills in the kernel of `step`, which has a product.
void emitProductKernel(Step &step);

/// What all kernels with a product have in common.
class ProductEmitter {
public:
  explicit ProductEmitter(Step &step);

  /// A job is one tile of the result, or one chunk of the depth of one.
  Value countJobs();
  Placement place(Value job);
  /// The chunks take turns along the depth. These give how many of the first
  /// `steps` fall to the chunk of `tile`, and which of them is its `step`th.
  Value countOwnSteps(Placement tile, Value steps);
  Value locateStep(Placement tile, Value step);

  /// `tile` is the place in the factor's matrix, with its rows as `outer`.
  FactorStream openStream(FactorRole role, Placement tile, int64_t stages);
  TmaRing openRing(FactorRole role, int64_t stages);

  Value getZeros(int64_t rows, int64_t columns, Type element);
  Value multiply(const Contraction &product, Value lhs, Value rhs, Value sums);

  /// One side of a `wgmma`: a stage of a ring, or on the left a tile.
  using Operand = std::variant<StagedMatrix, Value>;
  Value startMultiplying(const Contraction &product, Operand lhs,
                         StagedMatrix rhs, Value accumulator, int64_t depth);

  /// What the epilogue is given, as tiles of rows by columns or by one.
  struct Results {
    Value sums;
    Value maximum = {}, total = {};
  };
  /// Before any loop over tiles, and with preloads before any scope.
  void prepareEpilogue();
  /// Starts the plan's preloads, and waits for those of the block's `count`th
  /// tile.
  void startPreloads(Placement tile);
  void awaitPreloads(Value count);
  void emitEpilogue(Placement tile, const Results &results);

  const ProductPlan &plan;
  KernelShell shell;
  TileBuilder builder;

private:
  Placement placeTile(Value tile);

  /// In tiles.
  Value down, across;
  SmallVector<TmaRing, 1> staging, preloads;
  Value preloaded;
};

void emitMatmul(ProductEmitter &product);
void emitWarpgroupMatmul(ProductEmitter &product);
void emitAttention(ProductEmitter &product);

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_PRODUCTEMITTER_H
