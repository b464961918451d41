//===- LayoutAttrs.h - Between tile types and canonical layouts -*- C++ -*-===//
//
// The attributes are TiledLayoutAttr, StridedTileLayoutAttr and
// SplatLayoutAttr. The last two adapt to the number of warps, so every
// conversion to a Layout needs that of the enclosing scope.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_LAYOUTATTRS_H
#define FUSE_DIALECT_LAYOUTATTRS_H

#include "fuse-mlir/Dialect/FuseAttrs.h"
#include "fuse-mlir/Layout/Layout.h"

namespace mlir::fuse {

/// Whether `encoding`, which may be null, is a layout.
bool isLayoutAttr(Attribute encoding);

/// The canonical form of `encoding` on `shape`, or why it does not fit.
llvm::Expected<Layout> resolveLayout(Attribute encoding,
                                     ArrayRef<int64_t> shape, int64_t numWarps);

/// The layout of a tile that has one, in IR that has been verified.
Layout getLayout(RankedTensorType tile, int64_t numWarps);

/// A spelling that resolves to exactly `layout`; equal layouts get the same.
/// It is tiled if the layout is, even for one element. Null for a layout that
/// is neither tiled, strided nor a splat, as a reshape can leave.
Attribute getLayoutAttr(MLIRContext *context, const Layout &layout);

/// The tile type with `layout`, which must have a spelling.
RankedTensorType getTileType(const Layout &layout, Type elementType);

/// A tiled layout for `tile`: one that keeps the elements where they are, if
/// it has a layout that allows that.
TiledLayoutAttr pickTiledLayout(RankedTensorType tile, int64_t numWarps);

/// Whether two tiles with layouts keep each element in the same thread and
/// slot, however they spell it. False if either does not fit `numWarps`.
bool haveSameLayout(RankedTensorType a, RankedTensorType b, int64_t numWarps);

/// Checks that every tile in the regions of `scope` has no encoding, or a
/// layout that fits `numWarps`.
LogicalResult verifyLayoutsInScope(Operation *scope, int64_t numWarps);

} // namespace mlir::fuse

#endif // FUSE_DIALECT_LAYOUTATTRS_H
