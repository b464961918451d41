//===- Convergence.h - The order that reunites a diverged warp ------------===//

#ifndef FUSE_SIM_LOAD_CONVERGENCE_H
#define FUSE_SIM_LOAD_CONVERGENCE_H

#include "Program/Instruction.h"

#include <span>

namespace fuse::sim {

/// Ranks the instructions of one routine, whose first is number \p entry.
///
/// A warp always runs its lowest-ranked part. Ranks follow control flow, not
/// the text, and put a whole loop before anything that follows it. Lanes that
/// get ahead therefore wait where the others will join them, as on hardware.
void rankInstructions(std::span<Instruction> code, uint32_t entry);

} // namespace fuse::sim

#endif // FUSE_SIM_LOAD_CONVERGENCE_H
