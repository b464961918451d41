//===- Algebra.cpp - Layouts derived from shapes and from other layouts ---===//
//
// Each function edits digits in terms of their dimensions, and recomputes the
// row-major strides for the new shape at the end.
//
//===----------------------------------------------------------------------===//

#include "Digits.h"
#include "fuse-mlir/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <numeric>

using namespace llvm;
using namespace mlir::fuse;

namespace {
/// Collects digits, least significant first, and tracks how much of each
/// dimension they cover.
struct Dealer {
  explicit Dealer(ArrayRef<int64_t> shape)
      : shape(shape), covered(shape.size(), 1) {}

  void take(Owner owner, int64_t size, int64_t dim) {
    digits.push_back(along(owner, size, dim, covered[dim]));
    covered[dim] *= size;
  }

  /// Spreads `count` lanes or warps over `dims`, and replicates the rest.
  void spread(Owner owner, int64_t count, ArrayRef<int64_t> dims) {
    for (int64_t dim : dims) {
      int64_t size = std::gcd(count, shape[dim] / covered[dim]);
      take(owner, size, dim);
      count /= size;
    }
    digits.push_back(replicated(owner, count));
  }

  /// Gives the slots what is left of `dims`, and returns all digits.
  ArrayRef<Digit> finish(ArrayRef<int64_t> dims) {
    for (int64_t dim : dims)
      take(Owner::Slot, shape[dim] / covered[dim], dim);
    std::ranges::reverse(digits);
    return updateStrides(shape, digits);
  }

  ArrayRef<int64_t> shape;
  SmallVector<int64_t> covered;
  SmallVector<Digit, 16> digits;
};
} // namespace

static SmallVector<int64_t> getLastToFirst(int64_t rank) {
  return to_vector(reverse(seq(rank)));
}

Layout Layout::getBlocked(ArrayRef<int64_t> shape, int64_t numWarps,
                          ArrayRef<int64_t> runs, ArrayRef<int64_t> laneOrder,
                          ArrayRef<int64_t> warpOrder) {
  Dealer dealer(shape);
  // The run along the fastest dimension gets neighbouring slots.
  SmallVector<int64_t> lastToFirst = getLastToFirst(shape.size());
  if (!runs.empty())
    for (int64_t dim : concat<const int64_t>(laneOrder, ArrayRef(lastToFirst)))
      dealer.take(Owner::Slot, runs[dim] / dealer.covered[dim], dim);
  dealer.spread(Owner::Lane, kLanesPerWarp, laneOrder);
  dealer.spread(Owner::Warp, numWarps, warpOrder);
  return {shape, dealer.finish(lastToFirst)};
}

Layout Layout::getRowMajor(ArrayRef<int64_t> shape, int64_t numWarps) {
  SmallVector<int64_t> order = getLastToFirst(shape.size());
  return getBlocked(shape, numWarps, /*runs=*/{}, order, order);
}

Layout Layout::collapse(ArrayRef<int64_t> smaller) const {
  assert((isTiled() || isSplat()) && "digits have no dimensions");
  SmallVector<Digit, 8> kept;
  for (const Digit &digit : digits) {
    if (digit.dim < 0 || smaller[digit.dim] != 1)
      kept.push_back(digit);
    else if (digit.owner != Owner::Slot)
      kept.push_back(replicated(digit.owner, digit.size));
  }
  return {smaller, updateStrides(smaller, kept)};
}

Layout Layout::reduce(int64_t dim) const {
  SmallVector<int64_t> smaller(getShape());
  smaller[dim] = 1;
  Layout collapsed = collapse(smaller);
  smaller.erase(smaller.begin() + dim);
  return collapsed.reshape(smaller);
}

Layout Layout::broadcast(ArrayRef<int64_t> larger, int64_t runLength) const {
  assert((isTiled() || isSplat()) && "digits have no dimensions");
  if (!isTiled())
    return getSplat(larger, getNumWarps());
  SmallVector<int64_t> grown = getLastToFirst(getRank());
  erase_if(grown, [&](int64_t dim) { return shape[dim] == larger[dim]; });

  Dealer dealer(larger);
  if (!grown.empty())
    dealer.take(Owner::Slot, std::gcd(runLength, larger[grown[0]]), grown[0]);
  for (const Digit &digit : reverse(digits)) {
    if (digit.isReplicated())
      dealer.spread(digit.owner, digit.size, grown);
    else
      dealer.digits.push_back(digit);
  }
  return {larger, dealer.finish(grown)};
}

Layout Layout::transpose(ArrayRef<int64_t> permutation) const {
  assert((isTiled() || isSplat()) && "digits have no dimensions");
  SmallVector<int64_t> newShape;
  for (int64_t dim : permutation)
    newShape.push_back(shape[dim]);
  SmallVector<Digit, 8> moved(getDigits());
  for (Digit &digit : moved)
    if (digit.dim >= 0)
      digit.dim = find(permutation, digit.dim) - permutation.begin();
  return {newShape, updateStrides(newShape, moved)};
}

Layout Layout::reshape(ArrayRef<int64_t> newShape) const {
  assert(product_of(newShape) == getNumElements() && "not a reshape");
  return {newShape, digits};
}

std::optional<Layout> Layout::slice(int64_t dim, int64_t offset,
                                    int64_t size) const {
  assert((isTiled() || isSplat()) && "digits have no dimensions");
  // Above the highest lane or warp digit, only slots move along `dim`.
  int64_t period = 1;
  for (const Digit &digit : digits)
    if (digit.dim == dim && digit.owner != Owner::Slot)
      period = std::max(period, digit.dimStride * digit.size);
  if (offset < 0 || size < 1 || size > shape[dim] - offset || offset % period ||
      size % period)
    return std::nullopt;

  SmallVector<int64_t> newShape(getShape());
  newShape[dim] = size;
  SmallVector<Digit, 8> kept(getDigits());
  for (Digit &digit : kept)
    if (digit.dim == dim && digit.dimStride >= period)
      digit.size = digit.dimStride == period ? size / period : 1;
  return Layout(newShape, updateStrides(newShape, kept));
}
