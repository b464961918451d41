//===- ApplyLayouts.h - Writing chosen layouts into the IR ------*- C++ -*-===//

#ifndef FUSE_LIB_TRANSFORMS_LAYOUTS_APPLYLAYOUTS_H
#define FUSE_LIB_TRANSFORMS_LAYOUTS_APPLYLAYOUTS_H

#include "fuse-mlir/Analysis/Layouts/LayoutGraph.h"

namespace mlir::fuse {

/// Retypes the IR of `graph` for the given option of each node, copies the
/// recomputed ops, and marks every disagreement with a `fuse.layout_conflict`.
void applyLayouts(LayoutGraph &graph, ArrayRef<unsigned> choices);

} // namespace mlir::fuse

#endif // FUSE_LIB_TRANSFORMS_LAYOUTS_APPLYLAYOUTS_H
