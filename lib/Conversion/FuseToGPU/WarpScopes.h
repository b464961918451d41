//===- WarpScopes.h - From warp scopes to branches --------------*- C++ -*-===//

#ifndef FUSE_LIB_CONVERSION_FUSETOGPU_WARPSCOPES_H
#define FUSE_LIB_CONVERSION_FUSETOGPU_WARPSCOPES_H

#include "fuse-mlir/Dialect/TileOps.h"

namespace mlir::fuse {

/// Replaces `op`, whose scopes hold per-thread code by now, by branches on the
/// warp's number.
void branchOnWarps(WarpSpecializeOp op);

} // namespace mlir::fuse

#endif // FUSE_LIB_CONVERSION_FUSETOGPU_WARPSCOPES_H
