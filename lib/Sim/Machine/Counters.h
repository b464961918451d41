//===- Counters.h - What a launch executed --------------------------------===//

#ifndef FUSE_SIM_MACHINE_COUNTERS_H
#define FUSE_SIM_MACHINE_COUNTERS_H

#include <cstdint>
#include <string_view>
#include <utility>

namespace fuse::sim {

struct Counters {
  uint64_t warpInstructions = 0;
  uint64_t globalLoadRequests = 0, globalStoreRequests = 0;
  uint64_t globalLoadSectors = 0, globalStoreSectors = 0;
  uint64_t sharedWavefronts = 0, sharedBankConflicts = 0;
  uint64_t barriers = 0, shuffles = 0;
  uint64_t mmaInstructions = 0, mmaFlops = 0;

  Counters &operator+=(const Counters &other);
};

/// Every counter, by its name in the launch report.
inline constexpr std::pair<std::string_view, uint64_t Counters::*>
    counterFields[] = {
        {"warp_instructions", &Counters::warpInstructions},
        {"global_load_requests", &Counters::globalLoadRequests},
        {"global_store_requests", &Counters::globalStoreRequests},
        {"global_load_sectors", &Counters::globalLoadSectors},
        {"global_store_sectors", &Counters::globalStoreSectors},
        {"shared_wavefronts", &Counters::sharedWavefronts},
        {"shared_bank_conflicts", &Counters::sharedBankConflicts},
        {"barriers", &Counters::barriers},
        {"shuffles", &Counters::shuffles},
        {"mma_instructions", &Counters::mmaInstructions},
        {"mma_flops", &Counters::mmaFlops},
};

inline Counters &Counters::operator+=(const Counters &other) {
  for (auto [name, field] : counterFields)
    this->*field += other.*field;
  return *this;
}

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_COUNTERS_H
