//===- HardwareLayouts.cpp - Names for the tensor cores' fragments --------===//
//
// The `mma_*` and `wgmma` fragments are those of the PTX ISA's sections on
// warp-level and warpgroup-level matrix instructions. The names, and the
// variants for transposing and widening, follow JAX's Mosaic GPU.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/Tiling.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::fuse;

namespace {
struct NamedTiling {
  std::string name;
  Tiling tiling;
};
} // namespace

/// The layouts of one warpgroup.
static SmallVector<NamedTiling, 0> getWarpgroupTilings() {
  // clang-format off
  return {
    {"wgmma", {{{64, 8}, {16, 8}, {8, 8}, {2}}, {-7}, {-3, -2}, {-1}}},
    {"wgmma_row", {{{64}, {16}, {8}, {1}}, {-4}, {-2, 4}, {-1}}},
    {"wgmma_col", {{{8}, {2}}, {4}, {8, -2}, {-1}}},
    {"wgmma_acc_32bit",
     {{{64, 8}, {16, 8}, {8, 8}, {2}, {1}}, {-8}, {-4, -3}, {-1}}},
    {"wgmma_transposed",
     {{{64, 8}, {16, 8}, {8, 8}, {2, 2}, {2, 1}}, {-10}, {-6, -3, -5}, {-2}}},
    {"wgmma_8bit", {{{64, 16}, {16, 16}, {8, 16}, {4}}, {-7}, {-3, -2}, {-1}}},
    {"wgmma_upcast_2x",
     {{{64, 16}, {16, 16}, {8, 16}, {8}, {4}}, {-8}, {-4, -2, -3}, {-1}}},
    {"wgmma_upcast_4x",
     {{{64, 32}, {16, 32}, {8, 32}, {8}}, {-7}, {-3, -2}, {-1}}},
    {"tcgen05", {{{128, 8}, {32, 8}, {8, 8}, {2}}, {-7}, {-3, -2}, {-1}}},
    {"tcgen05_row", {{{128}, {32}, {8}, {1}}, {-4}, {-2, 4}, {-1}}},
    {"tcgen05_col", {{{8}, {2}}, {4}, {8, -2}, {-1}}},
    {"tcgen05_transposed",
     {{{128, 8}, {32, 8}, {8, 8}, {2, 2}, {2, 1}}, {-10}, {-6, -3, -5}, {-2}}},
    {"tmem_native", {{{128, 2}, {32, 2}}, {-4}, {-2}, {-1}}},
    {"tmem_native_4", {{{128, 4}, {32, 4}}, {-4}, {-2}, {-1}}},
  };
  // clang-format on
}

/// The operands of `mma.sync` (m16n8, with 256 bits along k) for an `m` by `n`
/// grid of warps.
static SmallVector<NamedTiling, 0> getMmaTilings(int64_t m, int64_t n) {
  auto warps = [&](int64_t rows, int64_t columns) {
    Tiling::Dims dims;
    if (m > 1)
      dims.push_back(rows);
    if (n > 1)
      dims.push_back(columns);
    return dims;
  };
  SmallVector<NamedTiling, 0> tilings;
  tilings.push_back({formatv("mma_acc_{0}x{1}", m, n),
                     {{{16 * m, 8 * n}, {16, 8}, {8, 8}, {2}},
                      warps(-7, -6),
                      {-3, -2},
                      {-1}}});
  for (int64_t bits : {8, 16, 32}) {
    int64_t k = 256 / bits, packed = 32 / bits;
    tilings.push_back({formatv("mma_lhs_{0}bit_{1}x{2}", bits, m, n),
                       {{{16 * m, k}, {16, k / 2}, {8, k / 2}, {packed}},
                        warps(-7, n),
                        {-3, -2},
                        {-1}}});
    tilings.push_back({formatv("mma_rhs_{0}bit_{1}x{2}", bits, m, n),
                       {{{k, 8 * n}, {k / 2, 8}, {packed, 1}},
                        warps(m, -5),
                        {-3, -4},
                        {-2}}});
  }
  return tilings;
}

std::optional<Tiling> Tiling::lookUp(StringRef name) {
  auto [rows, columns] = name.rsplit('_').second.split('x');
  uint8_t m = 0, n = 0;
  bool hasGrid = !rows.getAsInteger(10, m) && !columns.getAsInteger(10, n) &&
                 m * n >= 1 && m * n <= kMaxWarps;
  for (NamedTiling &named :
       hasGrid ? getMmaTilings(m, n) : getWarpgroupTilings())
    if (named.name == name)
      return std::move(named.tiling);
  return std::nullopt;
}

std::string Tiling::getName() const {
  // Tensor memory's layouts are also those of any plain coalesced access, for
  // which their names would mislead.
  for (NamedTiling &named : getWarpgroupTilings())
    if (named.tiling == *this && !StringRef(named.name).starts_with("tmem"))
      return std::move(named.name);

  if (tiles.size() < 3 || tiles.front().size() != 2)
    return {};
  Expected<Layout> layout = apply(tiles.front());
  if (!layout) {
    consumeError(layout.takeError());
    return {};
  }
  int64_t numWarps = layout->getNumWarps();
  for (int64_t m = 1; m <= numWarps; ++m)
    if (numWarps % m == 0)
      for (NamedTiling &named : getMmaTilings(m, numWarps / m))
        if (named.tiling == *this)
          return std::move(named.name);
  return {};
}
