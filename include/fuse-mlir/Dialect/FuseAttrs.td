//===- FuseAttrs.td - All attributes, for one parser -------*- tablegen -*-===//

#ifndef FUSE_DIALECT_FUSEATTRS_TD
#define FUSE_DIALECT_FUSEATTRS_TD

include "fuse-mlir/Dialect/ArgAttrs.td"
include "fuse-mlir/Dialect/LayoutAttrs.td"

#endif // FUSE_DIALECT_FUSEATTRS_TD
