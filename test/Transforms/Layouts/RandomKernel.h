//===- RandomKernel.h - Seeded tile kernels for inference -------*- C++ -*-===//

#ifndef FUSE_TEST_TRANSFORMS_LAYOUTS_RANDOMKERNEL_H
#define FUSE_TEST_TRANSFORMS_LAYOUTS_RANDOMKERNEL_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::fuse {

struct KernelRecipe {
  uint64_t seed;
  /// Writing stops at the first step that reaches this many ops.
  int64_t numOps;
  /// Operands are drawn from this many of the latest tiles.
  int64_t window = 4;
  bool hasPins = true;
  /// Every sum takes the kernel's first tile as an operand.
  bool hasHub = false;
};

/// A module with one kernel of loads and stores in both orders, arithmetic,
/// transpositions, reshapes, reductions, pins, loops and branches.
OwningOpRef<ModuleOp> makeRandomKernel(MLIRContext &context,
                                       const KernelRecipe &recipe);

} // namespace mlir::fuse

#endif // FUSE_TEST_TRANSFORMS_LAYOUTS_RANDOMKERNEL_H
