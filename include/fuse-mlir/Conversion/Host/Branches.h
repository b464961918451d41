//===- Branches.h - From scf to branches, in linear time --------*- C++ -*-===//

#ifndef FUSE_CONVERSION_HOST_BRANCHES_H
#define FUSE_CONVERSION_HOST_BRANCHES_H

#include "mlir/IR/Operation.h"

namespace mlir::fuse {

/// Applies upstream's lowering to `cf` to the ops under `root` that `selects`
/// picks, which must include the parents of each.
void lowerToBranches(Operation *root, function_ref<bool(Operation *)> selects);

} // namespace mlir::fuse

#endif // FUSE_CONVERSION_HOST_BRANCHES_H
