//===- FuseAttrs.h - FuseArg, RefLayout and layout attributes ---*- C++ -*-===//

#ifndef FUSE_DIALECT_FUSEATTRS_H
#define FUSE_DIALECT_FUSEATTRS_H

#include "fuse-mlir/Dialect/FuseDialect.h"
#include "fuse-mlir/Layout/Tiling.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TensorEncoding.h"

#include "fuse-mlir/Dialect/FuseAttrInterfaces.h.inc"
#include "fuse-mlir/Dialect/FuseEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "fuse-mlir/Dialect/FuseAttrs.h.inc"

#endif // FUSE_DIALECT_FUSEATTRS_H
