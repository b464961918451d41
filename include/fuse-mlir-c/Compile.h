//===- Compile.h - What fuse-compile does, as functions -----------*- C -*-===//
//
// All failures go to the diagnostic handlers of the context, which must have
// the dialects of mlirFuseRegisterDialects.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_C_COMPILE_H
#define FUSE_MLIR_C_COMPILE_H

#include "fuse-mlir-c/Passes.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Sets a context up as fuse-compile does: it has all dialects, parses ops of
/// unknown ones, and prints no op, weights and all, into a diagnostic.
MLIR_CAPI_EXPORTED void mlirFuseConfigureContext(MlirContext context);

/// Read and verify text or bytecode, with the checks of fuse-compile: any line
/// ends and a byte-order mark are fine, and deep nesting is an error. Function
/// arguments keep their names. The caller owns the module, which may be null.
MLIR_CAPI_EXPORTED MlirModule mlirFuseParseFile(MlirContext context,
                                                MlirStringRef path);
MLIR_CAPI_EXPORTED MlirModule mlirFuseParse(MlirContext context,
                                            MlirStringRef contents,
                                            MlirStringRef fileName);

/// Writes a shared library to `output` and its header beside it. Afterwards
/// `module` is fit only to be destroyed. `report`, unless null, gets in pieces
/// what `--report` prints.
MLIR_CAPI_EXPORTED MlirLogicalResult mlirFuseCompileToLibrary(
    MlirModule module, MlirFuseOptions options, MlirStringRef output,
    MlirStringCallback report, void *userData);

/// Calls back with the path of each program and library that a compile with
/// these options would use, as a cache needs for its keys.
MLIR_CAPI_EXPORTED void mlirFuseForEachCompilerFile(MlirFuseOptions options,
                                                    MlirStringCallback callback,
                                                    void *userData);

#ifdef __cplusplus
}
#endif

#endif // FUSE_MLIR_C_COMPILE_H
