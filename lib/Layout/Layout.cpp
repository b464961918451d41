//===- Layout.cpp - The canonical form and its element map ----------------===//
//
// Merging every pair of neighbouring digits that can be merged leaves a form
// that depends only on the element map. Splitting that at the borders of the
// dimensions keeps it unique and gives each digit a dimension.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <numeric>

using namespace llvm;
using namespace mlir::fuse;

/// Far more than a thread block's registers hold, and small enough that no
/// arithmetic on sizes and strides overflows.
static constexpr int64_t kMaxElements = int64_t{1} << 30;

static constexpr Owner kOwners[] = {Owner::Warp, Owner::Lane, Owner::Slot};

SmallVector<int64_t> mlir::fuse::getRowMajorStrides(ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides(shape.size(), 1);
  for (int64_t dim = std::ssize(shape) - 1; dim > 0; --dim)
    strides[dim - 1] = strides[dim] * shape[dim];
  return strides;
}

std::string mlir::fuse::formatShape(ArrayRef<int64_t> shape) {
  if (shape.empty())
    return "a 0-d tile";
  auto format = [](int64_t size) { return size < 0 ? "?" : itostr(size); };
  return join(map_range(shape, format), "x");
}

Error mlir::fuse::verifyTileShape(ArrayRef<int64_t> shape) {
  int64_t elements = 1;
  for (int64_t size : shape) {
    if (size <= 0)
      return createStringError(
          "a layout needs static, positive sizes, but the shape is " +
          formatShape(shape));
    if (size > kMaxElements / elements)
      return createStringError(formatv("{0} has more than {1} elements",
                                       formatShape(shape), kMaxElements));
    elements *= size;
  }
  return Error::success();
}

//===----------------------------------------------------------------------===//
// Construction
//===----------------------------------------------------------------------===//

static SmallVector<Digit, 6> mergeNeighbours(ArrayRef<Digit> digits) {
  SmallVector<Digit, 6> merged;
  for (Owner owner : kOwners) {
    for (const Digit &digit : digits) {
      if (digit.owner != owner || digit.size == 1)
        continue;
      if (!merged.empty() && merged.back().owner == owner &&
          merged.back().stride == digit.stride * digit.size)
        merged.back() = {owner, merged.back().size * digit.size, digit.stride};
      else
        merged.push_back({owner, digit.size, digit.stride});
    }
  }
  return merged;
}

/// Appends the pieces of `digit` that lie in each dimension, or fails if the
/// border of a dimension does not divide it.
static bool splitAtDimensions(Digit digit, ArrayRef<int64_t> strides,
                              SmallVectorImpl<Digit> &pieces) {
  if (digit.isReplicated()) {
    pieces.push_back(digit);
    return true;
  }
  int64_t top = digit.stride * digit.size;
  for (int dim = 0; top > digit.stride; ++dim) {
    if (strides[dim] >= top)
      continue;
    int64_t bottom = std::max(strides[dim], digit.stride);
    if (top % bottom || bottom % digit.stride || bottom % strides[dim])
      return false;
    pieces.push_back({digit.owner, top / bottom, bottom, /*weight=*/0, dim,
                      bottom / strides[dim]});
    top = bottom;
  }
  return true;
}

Layout::Layout(ArrayRef<int64_t> shape, ArrayRef<Digit> given) : shape(shape) {
  SmallVector<Digit, 6> merged = mergeNeighbours(given);
  SmallVector<int64_t> strides = getRowMajorStrides(shape);
  tiled = all_of(merged, [&](const Digit &digit) {
    return splitAtDimensions(digit, strides, digits);
  });
  if (!tiled)
    digits = std::move(merged);
  if (isSplat())
    tiled = getNumElements() == 1;

  int64_t weights[] = {1, 1, 1};
  for (Digit &digit : reverse(digits)) {
    int64_t &weight = weights[static_cast<int>(digit.owner)];
    digit.weight = weight;
    weight *= digit.size;
  }
}

/// Checks that the sizes of `owner`'s digits multiply to `least` to `most`.
static Error verifyCount(ArrayRef<Digit> digits, Owner owner, StringRef name,
                         int64_t least, int64_t most) {
  SmallVector<int64_t> sizes;
  uint64_t product = 1;
  for (const Digit &digit : digits) {
    if (digit.owner != owner)
      continue;
    sizes.push_back(digit.size);
    product = SaturatingMultiply<uint64_t>(product, digit.size);
  }
  if (product >= uint64_t(least) && product <= uint64_t(most))
    return Error::success();
  return createStringError(formatv(
      "the {0} digits give {1:$[ * ]}{2}{3} {0}s, but there must be {4}{5}",
      name, iterator_range(sizes), sizes.empty() ? "" : " = ", product,
      least == most ? "" : itostr(least) + " to ", most));
}

/// Checks that the digits, sorted by stride, spell every element once.
static Error verifyCover(ArrayRef<int64_t> shape, ArrayRef<Digit> digits) {
  auto sorted = to_vector(make_filter_range(digits, [](const Digit &digit) {
    return digit.size > 1 && !digit.isReplicated();
  }));
  stable_sort(sorted, [](auto &a, auto &b) { return a.stride < b.stride; });
  int64_t elements = product_of(shape);
  int64_t covered = 1;
  for (const Digit &digit : sorted) {
    if (digit.stride != covered)
      return createStringError(formatv(
          "digits {0}: those below cover {1} elements, but the next has stride "
          "{2}",
          digit.stride < covered ? "overlap" : "leave a gap", covered,
          digit.stride));
    covered *= digit.size;
    if (covered > elements)
      break;
  }
  if (covered != elements)
    return createStringError(formatv("the digits cover {0} elements, but {1} "
                                     "has {2}",
                                     covered, formatShape(shape), elements));
  return Error::success();
}

Expected<Layout> Layout::get(ArrayRef<int64_t> shape, ArrayRef<Digit> digits) {
  if (Error error = verifyTileShape(shape))
    return error;
  for (const Digit &digit : digits) {
    if (digit.size < 1 || digit.size > kMaxElements || digit.stride < 0)
      return createStringError(formatv("a digit cannot have size {0} and "
                                       "stride {1}",
                                       digit.size, digit.stride));
    if (digit.owner == Owner::Slot && digit.size > 1 && digit.isReplicated())
      return createStringError("only lanes and warps can be replicated");
  }
  if (Error error = verifyCount(digits, Owner::Lane, "lane", kLanesPerWarp,
                                kLanesPerWarp))
    return error;
  if (Error error = verifyCount(digits, Owner::Warp, "warp", 1, kMaxWarps))
    return error;
  if (Error error = verifyCover(shape, digits))
    return error;
  return Layout(shape, digits);
}

Expected<Layout> Layout::getStrided(ArrayRef<int64_t> shape, int64_t runLength,
                                    int64_t numWarps) {
  if (Error error = verifyTileShape(shape))
    return error;
  if (runLength < 1 || runLength > kMaxElements)
    return createStringError(
        formatv("a run cannot have {0} elements", runLength));
  if (numWarps < 1 || numWarps > kMaxWarps)
    return createStringError(
        formatv("there must be 1 to {0} warps, not {1}", kMaxWarps, numWarps));
  int64_t elements = product_of(shape);
  int64_t round = numWarps * kLanesPerWarp * runLength;
  if (elements % round)
    return createStringError(formatv(
        "{0} warps * 32 lanes * runs of {1} = {2} elements do not divide the "
        "{3} of {4}",
        numWarps, runLength, round, elements, formatShape(shape)));
  return Layout(shape, {{Owner::Warp, numWarps, kLanesPerWarp * runLength},
                        {Owner::Lane, kLanesPerWarp, runLength},
                        {Owner::Slot, elements / round, round},
                        {Owner::Slot, runLength, 1}});
}

Layout Layout::getSplat(ArrayRef<int64_t> shape, int64_t numWarps) {
  return {shape, {{Owner::Warp, numWarps, 0}, {Owner::Lane, kLanesPerWarp, 0}}};
}

//===----------------------------------------------------------------------===//
// Structure
//===----------------------------------------------------------------------===//

int64_t Layout::getNumElements() const { return product_of(shape); }

ArrayRef<Digit> Layout::getDigits(Owner owner) const {
  const Digit *begin = digits.begin();
  while (begin != digits.end() && begin->owner != owner)
    ++begin;
  const Digit *end = begin;
  while (end != digits.end() && end->owner == owner)
    ++end;
  return {begin, end};
}

int64_t Layout::count(Owner owner) const {
  ArrayRef<Digit> own = getDigits(owner);
  return own.empty() ? 1 : own.front().weight * own.front().size;
}

bool Layout::isSplat() const {
  return all_of(digits, [](const Digit &digit) { return !digit.stride; });
}

int64_t Layout::getReplication() const {
  int64_t copies = 1;
  for (const Digit &digit : digits)
    if (digit.isReplicated())
      copies *= digit.size;
  return copies;
}

int64_t Layout::getSpread(Owner owner, int64_t dim) const {
  int64_t parts = 1;
  for (const Digit &digit : getDigits(owner))
    if (digit.dim == dim)
      parts *= digit.size;
  return parts;
}

int64_t Layout::getRunLength(int64_t dim) const {
  // The run ends where the lowest lane or warp digit of the dimension starts.
  int64_t stride = getRowMajorStrides(shape)[dim];
  int64_t length = shape[dim];
  for (const Digit &digit : digits) {
    if (digit.owner == Owner::Slot || digit.isReplicated() ||
        stride % (digit.stride * digit.size) == 0)
      continue;
    length =
        std::gcd(length, digit.stride % stride ? 1 : digit.stride / stride);
  }
  return length;
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

static int64_t sumOffsets(ArrayRef<Digit> digits, int64_t number) {
  int64_t offset = 0;
  for (const Digit &digit : digits)
    offset += digit.getValue(number) * digit.stride;
  return offset;
}

static int64_t findNumber(ArrayRef<Digit> digits, int64_t element) {
  int64_t number = 0;
  for (const Digit &digit : digits)
    if (!digit.isReplicated())
      number += element / digit.stride % digit.size * digit.weight;
  return number;
}

int64_t Layout::getThreadOffset(int64_t thread) const {
  return sumOffsets(getDigits(Owner::Warp), thread / kLanesPerWarp) +
         sumOffsets(getDigits(Owner::Lane), thread % kLanesPerWarp);
}

int64_t Layout::getSlotOffset(int64_t slot) const {
  return sumOffsets(getDigits(Owner::Slot), slot);
}

SmallVector<int64_t> Layout::getSlotCoordinates(int64_t slot) const {
  SmallVector<int64_t> coordinates(getRank());
  int64_t element = getSlotOffset(slot);
  for (int64_t dim = getRank() - 1; dim >= 0; --dim) {
    coordinates[dim] = element % shape[dim];
    element /= shape[dim];
  }
  return coordinates;
}

int64_t Layout::findSlot(int64_t element) const {
  return findNumber(getDigits(Owner::Slot), element);
}

int64_t Layout::findSlot(ArrayRef<int64_t> coordinates) const {
  int64_t element = 0;
  for (auto [size, coordinate] : zip_equal(shape, coordinates))
    element = element * size + coordinate;
  return findSlot(element);
}

int64_t Layout::findThread(int64_t element) const {
  return findNumber(getDigits(Owner::Warp), element) * kLanesPerWarp +
         findNumber(getDigits(Owner::Lane), element);
}

/// The lane and warp digits, in a form that does not depend on whether the slot
/// digits let the layout be tiled.
static SmallVector<Digit, 6> getThreadDigits(const Layout &layout) {
  return mergeNeighbours(
      layout.getDigits().drop_back(layout.getDigits(Owner::Slot).size()));
}

bool Layout::hasSameOwners(const Layout &other) const {
  return shape == other.shape && getNumSlots() == other.getNumSlots() &&
         getThreadDigits(*this) == getThreadDigits(other);
}

hash_code Layout::hashOwners() const {
  hash_code hash = hash_combine_range(shape);
  for (const Digit &digit : getThreadDigits(*this))
    hash = hash_combine(hash, digit.size, digit.stride);
  return hash;
}

SmallVector<int64_t> Layout::getSlotMap(const Layout &source) const {
  SmallVector<int64_t> slots(getNumSlots());
  for (auto [slot, sourceSlot] : enumerate(slots))
    sourceSlot = source.findSlot(getSlotOffset(slot));
  return slots;
}
