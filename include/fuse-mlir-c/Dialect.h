//===- Dialect.h - Making fuse known to a context -----------------*- C -*-===//

#ifndef FUSE_MLIR_C_DIALECT_H
#define FUSE_MLIR_C_DIALECT_H

#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Fuse, fuse);

/// Adds the fuse dialect, and all that its pipeline reads or makes. The handle
/// above is enough to build and verify fuse IR, but not to compile it.
MLIR_CAPI_EXPORTED void mlirFuseRegisterDialects(MlirDialectRegistry registry);

#ifdef __cplusplus
}
#endif

#endif // FUSE_MLIR_C_DIALECT_H
