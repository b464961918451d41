//===- Legality.h - What a tile kernel may hold -----------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_LEGALITY_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_LEGALITY_H

#include "fuse-mlir/Dialect/TileOps.h"
#include "fuse-mlir/Target/Chip.h"

namespace mlir::fuse {

/// Fails with an error at the first op that `lowerKernel` cannot take.
LogicalResult checkLowerable(TileKernelOp kernel, const Chip &chip);

/// Whether `op` takes or gives a value that the lowering has to take apart.
bool usesTilesOrBuffers(Operation *op);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_LEGALITY_H
