//===- Chip.cpp - The table of chips --------------------------------------===//
//
// Limits follow "Technical Specifications per Compute Capability" in the CUDA
// programming guide, and features the target notes of the PTX ISA.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Target/Chip.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mlir::fuse;

template <typename... Features>
static constexpr uint32_t maskOf(Features... features) {
  return (static_cast<uint32_t>(features) | ...);
}

using enum ChipFeature;
constexpr uint32_t ampere = 0;
constexpr uint32_t hopper =
    maskOf(StMatrix, Bf16Arithmetic, Tma, DependentLaunch);
// A name that ends in "a" unlocks instructions that later chips may lack.
constexpr uint32_t hopperOnly = maskOf(hopper, Wgmma, SetMaxRegisters);
constexpr uint32_t sm10Only = maskOf(hopper, SetMaxRegisters, FloatRedux);
constexpr uint32_t sm12Only = maskOf(hopper, SetMaxRegisters);

constexpr int64_t kib = 1024;

// clang-format off
constexpr Chip chips[] = {
  //                    per multiprocessor:
  // name     cc  PTX  SMs warps blocks shared
  {"sm_80",    80, 80, 108,  64,  32,  164 * kib, ampere},     // A100
  {"sm_86",    86, 80,  82,  48,  16,  100 * kib, ampere},     // RTX 3090
  {"sm_87",    87, 80,  16,  48,  16,  164 * kib, ampere},     // AGX Orin
  {"sm_89",    89, 81, 128,  48,  24,  100 * kib, ampere},     // RTX 4090
  {"sm_90",    90, 80, 132,  64,  32,  228 * kib, hopper},     // H100 SXM
  {"sm_90a",   90, 80, 132,  64,  32,  228 * kib, hopperOnly},
  {"sm_100",  100, 86, 148,  64,  32,  228 * kib, hopper},     // B200
  {"sm_100a", 100, 86, 148,  64,  32,  228 * kib, sm10Only},
  {"sm_103",  103, 88, 148,  64,  32,  228 * kib, hopper},     // B300
  {"sm_103a", 103, 88, 148,  64,  32,  228 * kib, sm10Only},
  {"sm_120",  120, 87, 170,  48,  24,  100 * kib, hopper},     // RTX 5090
  {"sm_120a", 120, 87, 170,  48,  24,  100 * kib, sm12Only},
  {"sm_121",  121, 88,  48,  48,  24,  100 * kib, hopper},     // GB10
  {"sm_121a", 121, 88,  48,  48,  24,  100 * kib, sm12Only},
};
// clang-format on

ArrayRef<Chip> fuse::getChips() { return chips; }

const Chip *fuse::lookupChip(StringRef name) {
  for (const Chip &chip : chips)
    if (chip.name == name)
      return &chip;
  return nullptr;
}

const Chip *fuse::lookupChipOrError(StringRef name, Location loc) {
  if (const Chip *chip = lookupChip(name))
    return chip;
  InFlightDiagnostic error = emitError(loc) << "unknown chip '" << name << "'";
  Diagnostic &note = error.attachNote() << "the known chips are ";
  llvm::interleaveComma(chips, note,
                        [&](const Chip &chip) { note << chip.name; });
  return nullptr;
}
