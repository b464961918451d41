//===- Chip.h - What the compiler knows about each GPU ----------*- C++ -*-===//
//
// Passes ask this table about limits and instructions, and never compare chip
// names. LLVM aborts on an instruction that the chip lacks, so ask first.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_TARGET_CHIP_H
#define FUSE_TARGET_CHIP_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/Support/LLVM.h"

#include <cstdint>

namespace mlir::fuse {

/// Instructions beyond those of sm_80, which every chip has (cp.async,
/// ldmatrix, mma.sync, integer redux.sync, bf16 conversions and fma).
enum class ChipFeature : uint32_t {
  StMatrix = 1U << 0,
  /// add, sub, mul, setp, ex2 and tanh on bf16.
  Bf16Arithmetic = 1U << 1,
  /// Bulk tensor copies, and the mbarrier transactions that they complete.
  Tma = 1U << 2,
  /// griddepcontrol.
  DependentLaunch = 1U << 3,
  Wgmma = 1U << 4,
  SetMaxRegisters = 1U << 5,
  /// redux.sync for the minimum and maximum of f32.
  FloatRedux = 1U << 6,
};

struct Chip {
  /// As ptxas spells it: "sm_90a".
  StringRef name;
  /// The compute capability times ten: 90.
  int64_t computeCapability;
  /// The PTX ISA version to emit, times ten.
  int64_t ptxVersion;
  /// Of the best-known product with this chip: fit only for cost models.
  int64_t multiprocessors;
  int64_t maxWarpsPerMultiprocessor;
  int64_t maxBlocksPerMultiprocessor;
  int64_t sharedBytesPerMultiprocessor;
  /// A mask of ChipFeature.
  uint32_t features;

  // Limits that all these chips share.
  static constexpr int64_t warpSize = 32;
  static constexpr int64_t registersPerMultiprocessor = 65536;
  /// The driver keeps this much shared memory of every block for itself.
  static constexpr int64_t reservedSharedBytes = 1024;

  bool has(ChipFeature feature) const {
    return (features & static_cast<uint32_t>(feature)) != 0;
  }
  int64_t getMaxSharedBytesPerBlock() const {
    return sharedBytesPerMultiprocessor - reservedSharedBytes;
  }
};

/// The chip that passes and tools assume when none is named. Its PTX runs on
/// all the others.
inline constexpr llvm::StringLiteral defaultChipName = "sm_80";

/// Every known chip, oldest first.
ArrayRef<Chip> getChips();

/// Returns null for an unknown name.
const Chip *lookupChip(StringRef name);

/// Like lookupChip, and for an unknown name emits an error at `loc` that lists
/// the known ones.
const Chip *lookupChipOrError(StringRef name, Location loc);

} // namespace mlir::fuse

#endif // FUSE_TARGET_CHIP_H
