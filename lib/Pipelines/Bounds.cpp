//===- Bounds.cpp - What a chip allows a kernel at best -------------------===//
//
// Registers and shared memory are handed out in the units that the toolkit's
// cuda_occupancy.h has for compute capability 8.0 and later.
//
//===----------------------------------------------------------------------===//

#include "Bounds.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

static int64_t roundUp(int64_t count, int64_t unit) {
  return (count + unit - 1) / unit * unit;
}

std::string fuse::describeOccupancy(const Chip &chip, int64_t warps,
                                    int64_t registers, int64_t sharedBytes) {
  // A warp's registers all lie in one quarter of the register file.
  constexpr int64_t quarters = 4;
  constexpr int64_t registerUnit = 256;
  constexpr int64_t sharedUnit = 128;
  int64_t warpsInQuarter =
      Chip::registersPerMultiprocessor / quarters /
      roundUp(std::max<int64_t>(registers, 1) * Chip::warpSize, registerUnit);
  const std::pair<StringRef, int64_t> limits[] = {
      {"warps", chip.maxWarpsPerMultiprocessor / warps},
      {"blocks", chip.maxBlocksPerMultiprocessor},
      {"registers", warpsInQuarter * quarters / warps},
      {"shared memory",
       chip.sharedBytesPerMultiprocessor /
           roundUp(sharedBytes + Chip::reservedSharedBytes, sharedUnit)}};
  int64_t blocks = llvm::min_element(limits, llvm::less_second())->second;
  SmallVector<StringRef> causes;
  for (auto [cause, limit] : limits)
    if (limit == blocks)
      causes.push_back(cause);
  return llvm::formatv("{0} of {1} warps in {2} block(s), limited by {3}",
                       blocks * warps, chip.maxWarpsPerMultiprocessor, blocks,
                       llvm::join(causes, " and "));
}

namespace {
/// The best-known product with a chip, and the peak that its data sheet gives.
struct Product {
  int64_t computeCapability;
  StringRef name;
  int64_t gigabytesPerSecond;
};
} // namespace

constexpr Product products[] = {
    {80, "A100 80GB SXM", 2039}, {86, "RTX 3090", 936},   {87, "AGX Orin", 205},
    {89, "RTX 4090", 1008},      {90, "H100 SXM", 3350},  {100, "B200", 8000},
    {103, "B300", 8000},         {120, "RTX 5090", 1792}, {121, "GB10", 273}};

std::string fuse::describeFloor(const Chip &chip,
                                std::optional<int64_t> bytes) {
  const Product *product = llvm::find_if(products, [&](const Product &each) {
    return each.computeCapability == chip.computeCapability;
  });
  if (product == std::end(products))
    return "";
  constexpr int64_t gigabyte = 1'000'000'000;
  double microseconds =
      static_cast<double>(bytes.value_or(gigabyte)) /
      (1e3 * static_cast<double>(product->gigabytesPerSecond));
  return llvm::formatv(
      "{0:F2} us{1} at {2} GB/s ({3}): a bound, not a measurement",
      microseconds, bytes ? "" : " for each GB", product->gigabytesPerSecond,
      product->name);
}
