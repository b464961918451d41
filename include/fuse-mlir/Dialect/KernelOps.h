//===- KernelOps.h - Kernels and their launch -------------------*- C++ -*-===//

#ifndef FUSE_DIALECT_KERNELOPS_H
#define FUSE_DIALECT_KERNELOPS_H

#include "fuse-mlir/Dialect/FuseDialect.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/KernelOps.h.inc"

namespace mlir::fuse {

/// The alignment in bytes that the start of every buffer has.
constexpr int64_t bufferAlignment = 16;

/// The most dimensions that a buffer or a step may have.
constexpr int64_t maxRank = 16;

/// Whether memory can hold `type`: f64, f32, f16, bf16, index, or a signless
/// integer of 1, 8, 16, 32 or 64 bits.
bool isStorableType(Type type);

/// The type in which a kernel's steps see an element. `arith` computes on
/// signless integers, so `si8` and `ui8` both become `i8`.
Type getValueType(Type element);

/// The bytes that one element of a storable type takes. An i1 takes one.
int64_t getStorageBytes(Type type);

/// The warps of the scope around `op`, or nothing outside a tile kernel.
std::optional<unsigned> getNumWarps(Operation *op);

} // namespace mlir::fuse

#endif // FUSE_DIALECT_KERNELOPS_H
