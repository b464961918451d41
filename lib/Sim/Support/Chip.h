//===- Chip.h - The simulated chips and their limits ----------------------===//

#ifndef FUSE_SIM_SUPPORT_CHIP_H
#define FUSE_SIM_SUPPORT_CHIP_H

#include "Support/Dim3.h"

namespace fuse::sim {

/// What a `.target` directive names: sm_90a is {90, "a"}.
struct Architecture {
  enum class Features { Portable, Family, Exact };

  unsigned version = 0;
  Features features = Features::Portable;
};

void appendTo(std::string &text, Architecture architecture);

struct Chip {
  std::string_view name;
  unsigned version;
  unsigned multiprocessors;
  unsigned maxThreadsPerMultiprocessor;
  /// The most shared memory that a block can opt in to.
  unsigned maxSharedBytes;

  static constexpr Dim3 maxGrid = {0x7fffffff, 65535, 65535};
  static constexpr Dim3 maxBlock = {1024, 1024, 64};
  static constexpr unsigned maxThreadsPerBlock = 1024;
  static constexpr unsigned registersPerBlock = 65536;
  static constexpr unsigned defaultSharedBytes = 48 * 1024;
  /// The driver keeps the start of each block's shared memory for itself.
  static constexpr unsigned reservedSharedBytes = 1024;
  static constexpr unsigned maxLocalBytes = 512 * 1024;
  static constexpr unsigned maxConstantBytes = 64 * 1024;

  bool canRun(Architecture target) const;
  /// The most registers for each thread with which \p warps fit at once.
  static unsigned maxRegistersFor(unsigned warps);

  /// Returns null for an unknown name.
  static const Chip *named(std::string_view name);
  /// The oldest chip that runs \p target, or null.
  static const Chip *oldestFor(Architecture target);
  static std::string allNames();
};

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_CHIP_H
