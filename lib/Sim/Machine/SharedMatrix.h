//===- SharedMatrix.h - An operand of wgmma in shared memory --------------===//
//
// The operand is a grid of core matrices, each eight chunks of 16 bytes. One
// core matrix is exactly one fragment register (PTX ISA, "Shared Memory Matrix
// Layout" and "Matrix Descriptor Format").
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MACHINE_SHAREDMATRIX_H
#define FUSE_SIM_MACHINE_SHAREDMATRIX_H

#include "Memory/AddressSpace.h"
#include "Memory/Swizzle.h"
#include "Numerics/MatrixTile.h"

namespace fuse::sim {

class SharedMatrix {
public:
  /// A wgmma is always two core matrices deep.
  static constexpr unsigned depth = 2;
  static constexpr unsigned chunksPerCore = 8;

  /// A transposed operand is contiguous along M or N instead of K.
  SharedMatrix(uint64_t descriptor, bool isTransposed)
      : start(field(descriptor, 0)), leadingOffset(field(descriptor, 16)),
        strideOffset(field(descriptor, 32)),
        swizzleBytes(descriptor >> 62 ? 256 >> (descriptor >> 62) : chunkBytes),
        isTransposed(isTransposed) {}

  static bool hasBaseOffset(uint64_t descriptor) {
    return descriptor >> 49 & 7;
  }

  /// The generic address of a chunk of the core matrix that holds rows of A, or
  /// columns of B, from `8 * group` on.
  uint64_t chunkAddress(unsigned group, unsigned level, unsigned chunk) const {
    return windowOf(Space::Shared) +
           swizzle(start + coreOffset(group, level) + chunk * swizzleBytes,
                   swizzleBytes);
  }

  bool needsTranspose() const { return isTransposed; }

private:
  static uint32_t field(uint64_t descriptor, unsigned position) {
    return (descriptor >> position & 0x3fff) * chunkBytes;
  }

  uint32_t coreOffset(unsigned group, unsigned level) const {
    if (swizzleBytes == chunkBytes)
      return group * strideOffset + level * leadingOffset;
    if (!isTransposed)
      return group * strideOffset + level * chunkBytes;
    uint32_t along = group * chunkBytes;
    return (along >> std::countr_zero(swizzleBytes)) * leadingOffset +
           (along & (swizzleBytes - 1)) + level * strideOffset;
  }

  uint32_t start, leadingOffset, strideOffset, swizzleBytes;
  bool isTransposed;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_SHAREDMATRIX_H
