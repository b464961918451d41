//===- SpecialRegisters.h - %tid and its relatives ------------------------===//

#ifndef FUSE_SIM_PROGRAM_SPECIALREGISTERS_H
#define FUSE_SIM_PROGRAM_SPECIALREGISTERS_H

#include "Support/Dim3.h"

namespace fuse::sim {

/// All that a special register can depend on.
struct ThreadIdentity {
  Dim3 gridSize, blockSize;
  Dim3 block, thread;
  unsigned threadIndex;
  unsigned multiprocessors;
  unsigned staticSharedBytes, dynamicSharedBytes;
};

struct SpecialRegister {
  uint32_t (*valueFor)(const ThreadIdentity &, unsigned axis) = nullptr;
  unsigned axis = 0;
  /// If so, all threads of a block have the same value.
  bool variesByBlock = false;

  explicit operator bool() const { return valueFor; }

  /// Finds a register whose value is fixed for the life of a thread.
  static SpecialRegister named(std::string_view name);
};

} // namespace fuse::sim

#endif // FUSE_SIM_PROGRAM_SPECIALREGISTERS_H
