//===- Dialect.cpp - Making fuse known to a context -----------------------===//

#include "fuse-mlir-c/Dialect.h"

#include "fuse-mlir/Dialect/FuseDialect.h"
#include "fuse-mlir/Pipelines/Registration.h"
#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(Fuse, fuse, mlir::fuse::FuseDialect)

void mlirFuseRegisterDialects(MlirDialectRegistry registry) {
  mlir::fuse::registerDialects(*unwrap(registry));
}
