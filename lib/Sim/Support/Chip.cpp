//===- Chip.cpp - The simulated chips and their limits --------------------===//

#include "Support/Chip.h"

#include "Support/Bits.h"
#include "Support/Lanes.h"

namespace fuse::sim {

static constexpr Chip chips[] = {
    {"sm_80", 80, 108, 2048, 163 * 1024},
    {"sm_86", 86, 84, 1536, 99 * 1024},
    {"sm_89", 89, 128, 1536, 99 * 1024},
    {"sm_90a", 90, 132, 2048, 227 * 1024},
    {"sm_100a", 100, 148, 2048, 227 * 1024},
    {"sm_120", 120, 170, 1536, 99 * 1024},
};

void appendTo(std::string &text, Architecture architecture) {
  constexpr std::string_view suffixes[] = {"", "f", "a"};
  text += concat("sm_", architecture.version,
                 suffixes[unsigned(architecture.features)]);
}

bool Chip::canRun(Architecture target) const {
  if (target.features == Architecture::Features::Exact)
    return version == target.version;
  if (target.features == Architecture::Features::Family &&
      version / 10 != target.version / 10)
    return false;
  return version >= target.version;
}

/// A multiprocessor has four register files, which allocate in steps of eight.
unsigned Chip::maxRegistersFor(unsigned warps) {
  unsigned threads = alignUp(std::max(warps, 1u), 4) * warpSize;
  return registersPerBlock / threads / 8 * 8;
}

const Chip *Chip::named(std::string_view name) {
  for (const Chip &chip : chips)
    if (name == chip.name || name == concat("sm_", chip.version))
      return &chip;
  return nullptr;
}

const Chip *Chip::oldestFor(Architecture target) {
  for (const Chip &chip : chips)
    if (chip.canRun(target))
      return &chip;
  return nullptr;
}

std::string Chip::allNames() {
  std::string names;
  for (const Chip &chip : chips)
    names += concat(names.empty() ? "" : ", ", chip.name);
  return names;
}

} // namespace fuse::sim
