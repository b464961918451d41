//===- TripLimit.h - How long a loop on data can be -------------*- C++ -*-===//
//
// Both functions give a value that the host can compute, or null if they find
// none.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_FUSION_NORMALIZE_TRIPLIMIT_H
#define FUSE_LIB_FUSION_NORMALIZE_TRIPLIMIT_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::fuse {

/// An upper bound with which `loop` would lose no iteration.
Value createTripLimit(scf::ForOp loop);

/// A condition that holds wherever that of `loop` does.
Value createTripLimit(scf::WhileOp loop);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_NORMALIZE_TRIPLIMIT_H
