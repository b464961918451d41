//===- FuseDialect.cpp - Each family of ops registers itself --------------===//

#include "fuse-mlir/Dialect/FuseDialect.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::fuse;

#include "fuse-mlir/Dialect/FuseDialect.cpp.inc"

void FuseDialect::initialize() {
  // Shared memory and the kinds of reduction are attributes of these dialects.
  getContext()->loadDialect<gpu::GPUDialect>();
  getContext()->loadDialect<vector::VectorDialect>();
  registerAttributes();
  registerKernelOps();
  registerTileOps();
  registerBlockOps();
  registerBytecodeInterface();
}
