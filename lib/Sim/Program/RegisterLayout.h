//===- RegisterLayout.h - Gives registers their rows ----------------------===//

#ifndef FUSE_SIM_PROGRAM_REGISTERLAYOUT_H
#define FUSE_SIM_PROGRAM_REGISTERLAYOUT_H

#include "Program/Registers.h"

#include <map>
#include <vector>

namespace fuse::sim {

/// The register file that each warp of a kernel starts with: poison, except in
/// the rows of constants.
class RegisterLayout {
public:
  Register allocate(unsigned bits);
  Register constant(uint64_t value, unsigned bits);

  const std::vector<uint32_t> &initialWords() const { return words; }
  const std::vector<uint32_t> &initialTwinWords() const { return twinWords; }

private:
  uint32_t addRows(unsigned count);

  std::vector<uint32_t> words, twinWords;
  std::map<std::pair<uint64_t, unsigned>, Register> constants;
  /// Predicates share rows. At a multiple of 32, a new row is needed.
  uint32_t nextPredicate = 0;
};

} // namespace fuse::sim

#endif // FUSE_SIM_PROGRAM_REGISTERLAYOUT_H
