//===- WarpScopes.h - From warp scopes to branches --------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_WARPSCOPES_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_WARPSCOPES_H

#include "fuse-mlir/Dialect/TileOps.h"

namespace mlir::fuse {

/// Whether `scope` does nothing but wait and start loads by TMA, for which one
/// thread is enough.
bool onlyStartsLoads(WarpScopeOp scope);

/// Replaces `op`, whose scopes hold per-thread code by now, by branches on the
/// warp's number. In the scopes among `producers`, only the first warp runs.
void branchOnWarps(WarpSpecializeOp op, ArrayRef<WarpScopeOp> producers);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_WARPSCOPES_H
