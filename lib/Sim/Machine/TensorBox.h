//===- TensorBox.h - The bytes that a tensor copy moves -------------------===//

#ifndef FUSE_SIM_MACHINE_TENSORBOX_H
#define FUSE_SIM_MACHINE_TENSORBOX_H

#include "Machine/BulkCopy.h"
#include "Memory/TensorMap.h"

#include <span>

namespace fuse::sim {

class Warp;

/// Reads the tensor map at a generic \p address for one thread.
TensorMap readTensorMap(Warp &warp, unsigned lane, uint64_t address);

/// Fills in the runs of \p copy for the box of \p map that starts at \p corner
/// and lies at \p sharedAddress.
void planTensorCopy(Warp &warp, unsigned lane, const TensorMap &map,
                    std::span<const int32_t> corner, uint64_t sharedAddress,
                    BulkCopy &copy);

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_TENSORBOX_H
