//===- ProductEmitter.h - Tile kernels for matmul and attention -*- C++ -*-===//

#ifndef FUSE_LIB_SCHEDULE_PRODUCTEMITTER_H
#define FUSE_LIB_SCHEDULE_PRODUCTEMITTER_H

#include "FactorStream.h"

namespace mlir::fuse {

/// Fills in the kernel of `step`, which has a product.
void emitProductKernel(Step &step);

class ProductEmitter {
public:
  explicit ProductEmitter(Step &step);
  void emitKernel();

private:
  friend class AttentionEmitter;

  /// What the epilogue is given, as tiles of rows by columns or by one.
  struct Results {
    Value sums;
    Value maximum = {}, total = {};
  };

  void placeBlock();
  Results emitMatmul();
  /// In Attention.cpp.
  Results emitAttention();
  void emitEpilogue(const Results &results);

  /// `row` and `column` are the tile's place in the factor's matrix.
  FactorStream open(FactorRole role, Value row, Value column, int64_t stages);
  Value getZeros(int64_t rows, int64_t columns, Type element);
  Value multiply(const Contraction &product, Value lhs, Value rhs, Value sums);

  Step &step;
  const ProductPlan &plan;
  KernelShell shell;
  TileBuilder builder;
  /// Of this thread block's tile of the result.
  Placement placement;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_SCHEDULE_PRODUCTEMITTER_H
