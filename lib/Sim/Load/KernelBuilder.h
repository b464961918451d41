//===- KernelBuilder.h - Links and decodes one kernel ---------------------===//

#ifndef FUSE_SIM_LOAD_KERNELBUILDER_H
#define FUSE_SIM_LOAD_KERNELBUILDER_H

#include "Decode/Symbols.h"

namespace fuse::sim {

/// Decodes \p entry and every function that it can reach, and lays out their
/// parameters, frames and shared memory.
Kernel buildKernel(const ptx::Module &module, const ptx::Function &entry,
                   const ModuleAddresses &addresses, const Chip &chip);

} // namespace fuse::sim

#endif // FUSE_SIM_LOAD_KERNELBUILDER_H
