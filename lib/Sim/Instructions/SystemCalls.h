//===- SystemCalls.h - Functions that the driver provides -----------------===//

#ifndef FUSE_SIM_INSTRUCTIONS_SYSTEMCALLS_H
#define FUSE_SIM_INSTRUCTIONS_SYSTEMCALLS_H

#include "Machine/Warp.h"

namespace fuse::sim {

/// `vprintf` and `__assertfail`, which device code declares as `.extern`.
struct SystemCall {
  std::string_view name;
  size_t argumentCount;
  uint64_t (*run)(Warp &warp, unsigned lane,
                  std::span<const uint64_t> arguments);

  /// Returns null for an unknown name.
  static const SystemCall *named(std::string_view name);
};

} // namespace fuse::sim

#endif // FUSE_SIM_INSTRUCTIONS_SYSTEMCALLS_H
