//===- Conflicts.h - Which accesses need a barrier --------------*- C++ -*-===//

#ifndef FUSE_LIB_TRANSFORMS_SHAREDMEMORY_CONFLICTS_H
#define FUSE_LIB_TRANSFORMS_SHAREDMEMORY_CONFLICTS_H

#include "Accesses.h"
#include "Footprints.h"

namespace mlir::fuse {

/// Whether two threads may touch the same bytes, one by `a` and one by `b`, in
/// an order that matters. Shared buffers must have their offsets.
bool conflict(const Access &a, const Access &b, Footprints &footprints);

} // namespace mlir::fuse

#endif // FUSE_LIB_TRANSFORMS_SHAREDMEMORY_CONFLICTS_H
