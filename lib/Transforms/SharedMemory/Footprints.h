//===- Footprints.h - Which threads an exchange sends where -----*- C++ -*-===//
//
// A cast's plan fixes every address. When a tile comes back the way it went,
// each thread overwrites just what it has read itself, and needs no barrier.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_TRANSFORMS_SHAREDMEMORY_FOOTPRINTS_H
#define FUSE_LIB_TRANSFORMS_SHAREDMEMORY_FOOTPRINTS_H

#include "Accesses.h"

namespace mlir::fuse {

class Footprints {
public:
  /// Whether both are halves of casts, and all bytes that both touch are
  /// touched by one thread alone.
  bool stayWithinThreads(const Access &a, const Access &b);

private:
  /// For each byte of shared memory its thread, or a mark for none or several.
  using Footprint = std::vector<int16_t>;

  /// Empty if not known.
  ArrayRef<int16_t> get(const Access &access);

  DenseMap<Operation *, Footprint> known;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_TRANSFORMS_SHAREDMEMORY_FOOTPRINTS_H
