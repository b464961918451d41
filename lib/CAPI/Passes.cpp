//===- Passes.cpp - The pipeline from linalg to gpu.binary ----------------===//

#include "Options.h"

#include "fuse-mlir/Pipelines/Registration.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Support.h"

using namespace mlir::fuse;

void mlirFuseRegisterPasses() { registerPasses(); }

MlirFuseOptions mlirFuseOptionsCreate() { return wrap(new PipelineOptions); }

void mlirFuseOptionsDestroy(MlirFuseOptions options) { delete unwrap(options); }

void mlirFuseOptionsSetChip(MlirFuseOptions options, MlirStringRef chip) {
  unwrap(options)->chip = unwrap(chip);
}

void mlirFuseOptionsSetFastMath(MlirFuseOptions options, bool value) {
  unwrap(options)->fastMath = value;
}

void mlirFuseOptionsSetAllowTf32(MlirFuseOptions options, bool value) {
  unwrap(options)->allowTf32 = value;
}

void mlirFuseOptionsSetLineInfo(MlirFuseOptions options, bool value) {
  unwrap(options)->lineInfo = value;
}

void mlirFuseOptionsSetRemarks(MlirFuseOptions options, bool value) {
  unwrap(options)->remarks = value;
}

void mlirFuseOptionsSetCudaHome(MlirFuseOptions options, MlirStringRef folder) {
  unwrap(options)->cudaHome = unwrap(folder);
}

void mlirFuseOptionsSetSaveTemps(MlirFuseOptions options,
                                 MlirStringRef folder) {
  unwrap(options)->saveTemps = unwrap(folder);
}

void mlirFuseBuildFuseToCubinPipeline(MlirOpPassManager passes,
                                      MlirFuseOptions options) {
  buildFuseToCubinPipeline(*unwrap(passes), *unwrap(options));
}

void mlirFuseBuildTileStage(MlirOpPassManager passes, MlirFuseOptions options) {
  buildTileStage(*unwrap(passes), *unwrap(options));
}

void mlirFuseBuildHostStage(MlirOpPassManager passes, MlirFuseOptions options) {
  buildHostStage(*unwrap(passes), *unwrap(options));
}

void mlirFuseBuildBinaryStage(MlirOpPassManager passes,
                              MlirFuseOptions options) {
  buildBinaryStage(*unwrap(passes), *unwrap(options));
}
