//===- Tiling.cpp - From nested tiles to digits and back ------------------===//

#include "fuse-mlir/Layout/Tiling.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;
using namespace mlir::fuse;

hash_code mlir::fuse::hash_value(const Tiling &tiling) {
  hash_code hash =
      hash_combine(ArrayRef(tiling.warpDims), ArrayRef(tiling.laneDims),
                   ArrayRef(tiling.vectorDims));
  for (ArrayRef<int64_t> tile : tiling.tiles)
    hash = hash_combine(hash, tile);
  return hash;
}

//===----------------------------------------------------------------------===//
// From tiles to digits
//===----------------------------------------------------------------------===//

/// Splits the last of `dims`, which are slot digits so far, by `tile`.
static Error applyTile(ArrayRef<int64_t> tile, SmallVectorImpl<Digit> &dims) {
  auto describe = [&] {
    auto sizes = map_to_vector(ArrayRef(dims).take_back(tile.size()),
                               [](const Digit &digit) { return digit.size; });
    return formatv("tile [{0}] does not fit {1}", iterator_range(tile),
                   formatShape(sizes))
        .str();
  };
  if (tile.size() > dims.size())
    return createStringError(formatv("{0}: it has rank {1}, not at most {2}",
                                     describe(), tile.size(), dims.size()));
  size_t first = dims.size() - tile.size();
  for (auto [i, size] : enumerate(tile))
    if (int64_t whole = dims[first + i].size; whole % size)
      return createStringError(formatv("{0}: {1} = {2} * {3} + {4}", describe(),
                                       whole, whole / size, size,
                                       whole % size));
  for (auto [i, size] : enumerate(tile)) {
    Digit whole = dims[first + i];
    dims[first + i] = {Owner::Slot, whole.size / size, whole.stride * size};
    dims.push_back({Owner::Slot, size, whole.stride});
  }
  return Error::success();
}

static Error verifyPositions(const Tiling &tiling) {
  // Positions may not reach the quotients of the first tile, whose sizes depend
  // on the shape, unless they only order slots.
  int64_t numFixed = 0;
  for (ArrayRef<int64_t> tile : tiling.tiles)
    numFixed += tile.size();
  SmallVector<std::pair<int64_t, StringRef>> seen;
  for (auto [dims, name] : {std::pair(&tiling.warpDims, "warp_dims"),
                            std::pair(&tiling.laneDims, "lane_dims"),
                            std::pair(&tiling.vectorDims, "vector_dim")}) {
    bool isThread = dims != &tiling.vectorDims;
    for (int64_t position : *dims) {
      if (position > 0 && isThread)
        continue;
      if (position >= 0 || (isThread && position < -numFixed))
        return createStringError(formatv(
            "{0} names position {1}, but the tiles make positions -{2} to -1",
            name, position, numFixed));
      for (auto [other, otherName] : seen)
        if (other == position)
          return createStringError(
              formatv("digits overlap: position {0} is in {1} and again in {2}",
                      position, otherName, name));
      seen.push_back({position, name});
    }
  }
  return Error::success();
}

static Error verifyTiles(ArrayRef<Tiling::Dims> tiles) {
  for (auto [i, tile] : enumerate(tiles)) {
    if (tile.empty() || *min_element(tile) < 1)
      return createStringError(
          formatv("tile [{0}] needs positive sizes", iterator_range(tile)));
    if (i > 0 && tile.size() > tiles[i - 1].size())
      return createStringError(formatv(
          "tile [{0}] has a higher rank than the tile [{1}] that it divides",
          iterator_range(tile), iterator_range(tiles[i - 1])));
  }
  return Error::success();
}

Error Tiling::verify() const {
  // Whatever fits any shape fits the first tile, given enough dimensions.
  Dims shape = tiles.empty() ? Dims() : tiles.front();
  constexpr int64_t kMaxLeadingDims = 64;
  int64_t lowest = vectorDims.empty() ? 0 : *min_element(vectorDims);
  shape.insert(shape.begin(), -std::clamp<int64_t>(lowest, -kMaxLeadingDims, 0),
               1);
  return apply(shape).takeError();
}

Expected<Layout> Tiling::apply(ArrayRef<int64_t> shape) const {
  if (Error error = verifyTiles(tiles))
    return error;
  if (Error error = verifyPositions(*this))
    return error;
  if (Error error = verifyTileShape(shape))
    return error;

  SmallVector<Digit, 16> dims;
  for (auto [size, stride] : zip_equal(shape, getRowMajorStrides(shape)))
    dims.push_back({Owner::Slot, size, stride});
  for (ArrayRef<int64_t> tile : tiles)
    if (Error error = applyTile(tile, dims))
      return error;

  int64_t numDims = dims.size();
  for (auto [owner, positions] :
       {std::pair(Owner::Warp, &warpDims), std::pair(Owner::Lane, &laneDims),
        std::pair(Owner::Slot, &vectorDims)}) {
    for (int64_t position : *positions) {
      if (position < -numDims)
        return createStringError(formatv(
            "vector_dim names position {0}, but {1} has only {2} after tiling",
            position, formatShape(shape), numDims));
      if (position > 0) {
        dims.push_back({owner, position, 0});
        continue;
      }
      Digit digit = dims[numDims + position];
      dims[numDims + position].size = 1;
      dims.push_back({owner, digit.size, digit.stride});
    }
  }
  return Layout::get(shape, dims);
}

//===----------------------------------------------------------------------===//
// From digits to tiles
//===----------------------------------------------------------------------===//

/// For each digit, how many tiles come after the one whose size it is the top
/// of. A dimension's top digit stays outside all tiles, at depth -1, if it
/// counts slots: the tiling then fits larger shapes too.
static SmallVector<int64_t> getDepths(ArrayRef<Digit> digits,
                                      ArrayRef<int64_t> shape) {
  return map_to_vector(digits, [&](const Digit &digit) -> int64_t {
    if (digit.isReplicated())
      return -1;
    bool isTop = digit.dimStride * digit.size == shape[digit.dim];
    bool isVector = &digit == &digits.back() && digit.dimStride == 1;
    if (digit.owner == Owner::Slot && isTop && !isVector)
      return -1;
    return count_if(digits, [&](const Digit &other) {
      return other.dim == digit.dim && other.dimStride < digit.dimStride;
    });
  });
}

/// Drops the leading entries of `slots` that row-major order implies.
static Tiling::Dims dropImpliedOrder(ArrayRef<int64_t> slots) {
  size_t implied = std::ranges::is_sorted_until(slots) - slots.begin();
  return Tiling::Dims(slots.drop_front(implied));
}

Tiling Tiling::describe(const Layout &layout) {
  assert(layout.isTiled() && "digits have no dimensions");
  ArrayRef<Digit> digits = layout.getDigits();
  SmallVector<int64_t> depths = getDepths(digits, layout.getShape());
  int64_t numTiles = *max_element(depths) + 1;

  // All tiles have one rank: from the first dimension that needs any.
  int64_t rank = 0;
  for (auto [digit, depth] : zip_equal(digits, depths))
    if (depth >= 0)
      rank = std::max(rank, layout.getRank() - digit.dim);

  Tiling tiling;
  tiling.tiles.assign(numTiles, Dims(rank, 1));
  Dims slots;
  for (auto [digit, depth] : zip_equal(digits, depths)) {
    int64_t fromEnd = layout.getRank() - digit.dim;
    for (int64_t tile = 0; depth >= 0 && tile < numTiles - depth; ++tile)
      tiling.tiles[tile][rank - fromEnd] *= digit.size;
    int64_t position = -(depth < 0 ? numTiles : depth) * rank - fromEnd;
    Dims &dims = digit.owner == Owner::Warp   ? tiling.warpDims
                 : digit.owner == Owner::Lane ? tiling.laneDims
                                              : slots;
    dims.push_back(digit.isReplicated() ? digit.size : position);
  }
  tiling.vectorDims = dropImpliedOrder(slots);
  // A run is named for the reader's sake even where its place is implied.
  if (tiling.vectorDims.empty() && !slots.empty() &&
      digits.back().dimStride == 1)
    tiling.vectorDims = {slots.back()};
  return tiling;
}
