//===- Passes.h - The pipeline from linalg to gpu.binary ----------*- C -*-===//

#ifndef FUSE_MLIR_C_PASSES_H
#define FUSE_MLIR_C_PASSES_H

#include "mlir-c/Pass.h"

// NOLINTBEGIN(modernize-use-using): this is C.
#ifdef __cplusplus
extern "C" {
#endif

/// Makes the passes and `fuse-to-cubin` available to textual pipelines.
MLIR_CAPI_EXPORTED void mlirFuseRegisterPasses(void);

/// The options of `fuse-to-cubin`, owned by the caller. They keep copies of
/// strings, and nothing keeps a reference to them.
typedef struct MlirFuseOptions {
  void *ptr;
} MlirFuseOptions;

MLIR_CAPI_EXPORTED MlirFuseOptions mlirFuseOptionsCreate(void);
MLIR_CAPI_EXPORTED void mlirFuseOptionsDestroy(MlirFuseOptions options);

MLIR_CAPI_EXPORTED void mlirFuseOptionsSetChip(MlirFuseOptions options,
                                               MlirStringRef chip);
MLIR_CAPI_EXPORTED void mlirFuseOptionsSetFastMath(MlirFuseOptions options,
                                                   bool value);
MLIR_CAPI_EXPORTED void mlirFuseOptionsSetAllowTf32(MlirFuseOptions options,
                                                    bool value);
MLIR_CAPI_EXPORTED void mlirFuseOptionsSetLineInfo(MlirFuseOptions options,
                                                   bool value);
MLIR_CAPI_EXPORTED void mlirFuseOptionsSetRemarks(MlirFuseOptions options,
                                                  bool value);
MLIR_CAPI_EXPORTED void mlirFuseOptionsSetCudaHome(MlirFuseOptions options,
                                                   MlirStringRef folder);
MLIR_CAPI_EXPORTED void mlirFuseOptionsSetSaveTemps(MlirFuseOptions options,
                                                    MlirStringRef folder);

/// Adds the three stages below, in order, to passes on `builtin.module`.
MLIR_CAPI_EXPORTED void
mlirFuseBuildFuseToCubinPipeline(MlirOpPassManager passes,
                                 MlirFuseOptions options);

/// From linalg and block-level kernels to tile kernels, launched on tensors.
MLIR_CAPI_EXPORTED void mlirFuseBuildTileStage(MlirOpPassManager passes,
                                               MlirFuseOptions options);

/// From functions on tensors to shape, core and wrapper functions on memrefs.
MLIR_CAPI_EXPORTED void mlirFuseBuildHostStage(MlirOpPassManager passes,
                                               MlirFuseOptions options);

/// From tile kernels and their launches to `gpu.binary` and `gpu.launch_func`.
MLIR_CAPI_EXPORTED void mlirFuseBuildBinaryStage(MlirOpPassManager passes,
                                                 MlirFuseOptions options);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)

#endif // FUSE_MLIR_C_PASSES_H
