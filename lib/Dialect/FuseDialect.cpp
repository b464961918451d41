//===- FuseDialect.cpp - Each family of ops registers itself --------------===//

#include "fuse-mlir/Dialect/FuseDialect.h"

using namespace mlir;
using namespace mlir::fuse;

#include "fuse-mlir/Dialect/FuseDialect.cpp.inc"

void FuseDialect::initialize() {
  registerAttributes();
  registerKernelOps();
  registerBytecodeInterface();
}
