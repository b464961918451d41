//===- Product.cpp - The layouts of a matrix product ----------------------===//
//
// The fragments are those of `mma.sync` in the PTX ISA. Slots are in the order
// of its registers, so that a load fills them without moves.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/Product.h"

#include "Digits.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <numeric>

using namespace llvm;
using namespace mlir::fuse;

/// A warp's share of a tensor core starts one `mma.sync` in this many slots.
static constexpr Cost kMmaCost = 8 * kInstructionCost;
static constexpr int64_t kFragment[] = {kMmaRows, kMmaColumns};
static constexpr size_t kMaxProposals = 4;

/// A matrix layout with these digits, and above them slots for what they leave.
static std::optional<Layout> complete(ArrayRef<int64_t> shape,
                                      ArrayRef<Digit> given) {
  SmallVector<Digit, 12> digits;
  for (int dim : {0, 1}) {
    SmallVector<Digit, 8> used;
    copy_if(given, std::back_inserter(used), [&](const Digit &digit) {
      return digit.dim == dim && digit.size > 1;
    });
    sort(used, [](auto &a, auto &b) { return a.dimStride > b.dimStride; });
    used.push_back(along(Owner::Slot, 1, dim, 1));
    int64_t top = shape[dim];
    for (const Digit &digit : used) {
      int64_t end = digit.dimStride * digit.size;
      if (top % end != 0)
        return std::nullopt;
      digits.push_back(along(Owner::Slot, top / end, dim, end));
      top = digit.dimStride;
    }
  }
  append_range(digits, given);
  return cantFail(Layout::get(shape, updateStrides(shape, digits)));
}

/// The accumulator of `mma.sync` on these warps.
static std::optional<Layout> getFragments(ArrayRef<int64_t> shape,
                                          SmallVector<Digit, 8> warps) {
  warps.append({along(Owner::Lane, 8, 0, 1), along(Owner::Lane, 4, 1, 2),
                along(Owner::Slot, 2, 0, 8), along(Owner::Slot, 2, 1, 1)});
  return complete(shape, warps);
}

Layout mlir::fuse::getFragmentRows(ArrayRef<int64_t> shape, int64_t numWarps) {
  return *getFragments(shape, {along(Owner::Warp, numWarps, 0, kMmaRows)});
}

/// `rows` by `columns` warps, each with runs of 16 bytes of f32 both ways if
/// they fit, and lanes in a block as near to square as may be.
static Layout getRegisterTiles(int64_t m, int64_t n, int64_t rows,
                               int64_t columns, int64_t copies) {
  int64_t height = m / rows, width = n / columns;
  int64_t across = std::gcd<int64_t>(width, 8);
  int64_t down = std::gcd(height, kLanesPerWarp / across);
  across = std::gcd(width, kLanesPerWarp / down);
  int64_t run = std::gcd<int64_t>(width / across, 4);
  // Neighbouring lanes have neighbouring rows, which a swizzle keeps apart.
  return *complete({m, n}, {{Owner::Warp, copies, 0},
                            along(Owner::Warp, rows, 0, down),
                            along(Owner::Warp, columns, 1, across * run),
                            {Owner::Lane, kLanesPerWarp / down / across, 0},
                            along(Owner::Lane, down, 0, 1),
                            along(Owner::Lane, across, 1, run),
                            along(Owner::Slot, run, 1, 1)});
}

SmallVector<Layout, 0> Product::propose(int64_t numWarps) const {
  SmallVector<Layout, 0> layouts;
  for (int64_t rows : seq_inclusive<int64_t>(1, numWarps)) {
    int64_t height = usesTensorCores() ? m / kMmaRows : m;
    int64_t width = usesTensorCores() ? n / kMmaColumns : n;
    if (numWarps % rows != 0 || height % rows != 0)
      continue;
    int64_t columns = std::gcd(numWarps / rows, width);
    int64_t copies = numWarps / rows / columns;
    layouts.push_back(
        usesTensorCores()
            ? *getFragments({m, n},
                            {{Owner::Warp, copies, 0},
                             along(Owner::Warp, rows, 0, kMmaRows),
                             along(Owner::Warp, columns, 1, kMmaColumns)})
            : getRegisterTiles(m, n, rows, columns, copies));
  }
  auto getRank = [&](const Layout &acc) {
    return std::pair(acc.getNumSlots(),
                     getOperandLayout(Lhs, acc)->getNumSlots() +
                         getOperandLayout(Rhs, acc)->getNumSlots());
  };
  stable_sort(layouts, [&](const Layout &a, const Layout &b) {
    return getRank(a) < getRank(b);
  });
  layouts.truncate(std::min(layouts.size(), kMaxProposals));
  return layouts;
}

std::optional<Layout> Product::getOperandLayout(Operand operand,
                                                const Layout &acc) const {
  if (!acc.isTiled())
    return std::nullopt;
  SmallVector<Digit, 8> warps(acc.getDigits(Owner::Warp));
  if (usesTensorCores()) {
    std::optional<Layout> fragments = getFragments({m, n}, warps);
    if (!fragments || !fragments->hasSameOwners(acc))
      return std::nullopt;
  }

  SmallVector<Digit, 8> digits;
  for (const Digit &digit : acc.getDigits())
    if (digit.owner == Owner::Warp ||
        (digit.owner == Owner::Lane && !usesTensorCores()))
      digits.push_back(
          digit.dim == operand ? digit : replicated(digit.owner, digit.size));
  if (usesTensorCores()) {
    int depth = 1 - operand;
    digits.append({along(Owner::Lane, 8, operand, 1),
                   along(Owner::Lane, 4, depth, packed),
                   along(Owner::Slot, 2, depth, 4 * packed),
                   along(Owner::Slot, kFragment[operand] / 8, operand, 8),
                   along(Owner::Slot, packed, depth, 1)});
  }
  return operand == Lhs ? complete({m, k}, digits) : complete({k, n}, digits);
}

std::optional<Layout>
Product::getAccumulatorLayout(Operand operand, const Layout &layout) const {
  if (!layout.isTiled())
    return std::nullopt;
  if (!usesTensorCores()) {
    SmallVector<int64_t> line(layout.getShape());
    line[1 - operand] = 1;
    return layout.collapse(line).broadcast({m, n});
  }
  int other = 1 - operand;
  int64_t size = operand == Lhs ? n : m, covered = kFragment[other];
  SmallVector<Digit, 8> warps;
  for (const Digit &digit : reverse(layout.getDigits(Owner::Warp))) {
    if (digit.dim == operand) {
      warps.push_back(digit);
      continue;
    }
    int64_t parts = std::gcd(digit.size, size / covered);
    warps.push_back(along(Owner::Warp, parts, other, covered));
    warps.push_back({Owner::Warp, digit.size / parts, 0});
    covered *= parts;
  }
  std::ranges::reverse(warps);
  return getFragments({m, n}, warps);
}

int64_t Product::countInstructions(const Layout &acc) const {
  constexpr int64_t kSlotsPerMma = kMmaRows * kMmaColumns / kLanesPerWarp;
  return acc.getNumSlots() * k /
         (usesTensorCores() ? kSlotsPerMma * getMmaDepth() : 1);
}

Cost Product::getCost(const Layout &acc) const {
  return repeatCost(usesTensorCores() ? kMmaCost : kInstructionCost,
                    countInstructions(acc));
}
