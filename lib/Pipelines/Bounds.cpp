//===- Bounds.cpp - What a chip allows a kernel at best -------------------===//
//
// Registers and shared memory are handed out in the units that the toolkit's
// cuda_occupancy.h has for compute capability 8.0 and later.
//
//===----------------------------------------------------------------------===//

#include "Bounds.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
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
/// The best-known product with a chip, and its published peaks. 0 if unknown.
struct Product {
  int64_t computeCapability;
  StringRef name;
  int64_t gigabytesPerSecond;
  /// In TFLOP/s: f32 without tensor cores, and dense 16-bit on them.
  double fma, tensor;

  double getPeak(StringRef kind) const {
    return llvm::StringSwitch<double>(kind)
        .Case("FMA", fma)
        .Case("tf32", tensor / 2)
        .Case("16-bit", tensor)
        .Case("8-bit", tensor * 2)
        .Default(0);
  }
};
} // namespace

// clang-format off
constexpr Product products[] = {
  { 80, "A100 80GB SXM", 2039,  19.5,  312},
  { 86, "RTX 3090",       936,  35.6,  142},
  { 87, "AGX Orin",       205,     0,    0},
  { 89, "RTX 4090",      1008,  82.6,  330},
  { 90, "H100 SXM",      3350,    67,  989},
  {100, "B200",          8000,     0, 2250},
  {103, "B300",          8000,     0, 2500},
  {120, "RTX 5090",      1792, 104.8,  419},
  {121, "GB10",           273,     0,    0},
};
// clang-format on

std::string fuse::describeFloor(const Chip &chip, std::optional<int64_t> bytes,
                                DictionaryAttr operations) {
  const Product *product = llvm::find_if(products, [&](const Product &each) {
    return each.computeCapability == chip.computeCapability;
  });
  if (product == std::end(products))
    return "";
  constexpr int64_t gigabyte = 1'000'000'000;
  double microseconds =
      static_cast<double>(bytes.value_or(gigabyte)) /
      (1e3 * static_cast<double>(product->gigabytesPerSecond));
  std::string limit =
      llvm::formatv("{0}at {1} GB/s", bytes ? "" : "for each GB ",
                    product->gigabytesPerSecond);
  ArrayRef<NamedAttribute> kinds;
  if (bytes && operations)
    kinds = operations.getValue();
  // Different units can work at the same time, so their times do not add up.
  for (NamedAttribute kind : kinds) {
    auto count = dyn_cast<FloatAttr>(kind.getValue());
    double peak = product->getPeak(kind.getName());
    double needed =
        count && peak > 0 ? count.getValueAsDouble() / peak / 1e6 : 0;
    if (needed > microseconds) {
      microseconds = needed;
      limit = llvm::formatv("at {0:F1} TFLOP/s, {1}", peak,
                            kind.getName().strref());
    }
  }
  return llvm::formatv("{0:F2} us {1} ({2}): a bound, not a measurement",
                       microseconds, limit, product->name);
}
