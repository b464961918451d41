//===- ProxyFences.h - Making writes visible to TMA and wgmma ---*- C++ -*-===//

#ifndef FUSE_LIB_TRANSFORMS_SHAREDMEMORY_PROXYFENCES_H
#define FUSE_LIB_TRANSFORMS_SHAREDMEMORY_PROXYFENCES_H

#include "fuse-mlir/Dialect/TileOps.h"

namespace mlir::fuse {

/// Has each thread fence its own writes to a buffer that TMA or wgmma accesses.
void placeProxyFences(TileKernelOp kernel);

} // namespace mlir::fuse

#endif // FUSE_LIB_TRANSFORMS_SHAREDMEMORY_PROXYFENCES_H
