//===- TileOps.h - What one thread block does to tiles ----------*- C++ -*-===//
//
// A tile is a static tensor spread over the registers of a warp scope. Its
// encoding is its layout; without one, the choice is left to inference.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_TILEOPS_H
#define FUSE_DIALECT_TILEOPS_H

#include "fuse-mlir/Dialect/KernelOps.h"
#include "fuse-mlir/Dialect/LayoutAttrs.h"
#include "fuse-mlir/Layout/Product.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_TYPEDEF_CLASSES
#include "fuse-mlir/Dialect/FuseTypes.h.inc"

namespace mlir::fuse {

inline constexpr int64_t warpsPerWarpgroup = 4;

/// Whether `type` is index, or a signless integer or a float of 1, 8, 16, 32 or
/// 64 bits.
bool isTileElement(Type type);

/// Whether `type` is a static, non-empty tensor of such elements.
bool isTile(Type type);

/// The argument of a tile kernel that `value` is, perhaps cast to `index`.
BlockArgument getKernelArgument(Value value);

/// The accumulator that holds `tile`, whatever its layout.
Type getAccumulatorType(Type tile);

/// The warps that the layouts at `op` spread over. Outside any scope, where
/// tile ops verify but cannot run, that is one warpgroup.
int64_t getLayoutWarps(Operation *op);

/// Whether two tiles with layouts keep each element in the same thread and slot
/// in the scope of `op`.
bool layoutsAgree(Operation *op, Value a, Value b);

/// Fails with an error unless every tile in `scope` has a layout, as all passes
/// after inference need.
LogicalResult requireLayouts(Operation *scope);

bool isSharedBuffer(MemRefType type);

/// The buffer that an inline region's argument names; else `buffer` itself.
Value getOriginalBuffer(Value buffer);

/// The rows after which a swizzle repeats.
inline constexpr int64_t swizzledRows = 8;

/// The bytes in a row of the panels of a swizzled shared buffer, or 0.
int64_t getSwizzleBytes(Value buffer);

} // namespace mlir::fuse

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/TileOps.h.inc"

#endif // FUSE_DIALECT_TILEOPS_H
