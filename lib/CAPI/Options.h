//===- Options.h - What an MlirFuseOptions points at ------------*- C++ -*-===//

#ifndef FUSE_LIB_CAPI_OPTIONS_H
#define FUSE_LIB_CAPI_OPTIONS_H

#include "fuse-mlir-c/Passes.h"
#include "fuse-mlir/Pipelines/Pipelines.h"
#include "mlir/CAPI/Wrap.h"

DEFINE_C_API_PTR_METHODS(MlirFuseOptions, mlir::fuse::PipelineOptions)

#endif // FUSE_LIB_CAPI_OPTIONS_H
