//===- FuseDialect.cpp - Each family of ops registers itself --------------===//

#include "fuse-mlir/Dialect/FuseDialect.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::fuse;

#include "fuse-mlir/Dialect/FuseDialect.cpp.inc"

void FuseDialect::initialize() {
  // Reductions name their kind with an attribute of this dialect.
  getContext()->loadDialect<vector::VectorDialect>();
  registerAttributes();
  registerKernelOps();
  registerTileOps();
  registerBlockOps();
  registerBytecodeInterface();
}
