//===- Registration.cpp - Making fuse known to a compiler -----------------===//

#include "fuse-mlir/Pipelines/Registration.h"

#include "fuse-mlir/Dialect/FuseDialect.h"
#include "fuse-mlir/Transforms/Layouts/Passes.h"
#include "mlir/InitAllDialects.h"
#include "mlir/InitAllExtensions.h"

void mlir::fuse::registerDialects(DialectRegistry &registry) {
  registry.insert<FuseDialect>();
  registerAllDialects(registry);
  registerAllExtensions(registry);
}

void mlir::fuse::registerPasses() { registerFuseLayoutsPasses(); }
