//===- Layout.h - Which thread holds which element of a tile --------------===//
//
// A layout gives every (warp, lane, slot) one element of a tile, where a slot
// is one of a thread's own values. Each of the three numbers is written in
// mixed-radix digits, and each digit has a stride in the tile. This is the
// accumulator of one `mma.sync`, 16x8 on one warp:
//
//     slot = 2 * a + b      a: size 2, stride 64      b: size 2, stride 1
//     lane = 4 * c + d      c: size 8, stride 8       d: size 4, stride 2
//
//     element = 64 * a + 8 * c + 2 * d + b      (row 8a + c, column 2d + b)
//
// Elements are numbered row-major. Sorted by stride, the digits are exactly a
// mixed-radix notation for that number, so an element is the sum of a part
// that depends on the thread and a part that depends on the slot. A lane or
// warp digit with stride 0 is replicated: threads that differ only in it hold
// the same elements.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LAYOUT_LAYOUT_H
#define FUSE_LAYOUT_LAYOUT_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <cstdint>
#include <optional>

namespace mlir::fuse {

inline constexpr int64_t kLanesPerWarp = 32;
inline constexpr int64_t kMaxWarps = 32;

/// The number that a digit is part of.
enum class Owner : uint8_t { Warp, Lane, Slot };

/// One digit of a layout. Its value is `number / weight % size`, where
/// `number` is its owner's.
struct Digit {
  Owner owner;
  int64_t size;
  /// The row-major distance between neighbouring values; 0 if replicated.
  int64_t stride;

  // A layout derives the rest from the fields above.
  int64_t weight = 0;
  /// The dimension that the digit moves along, and by how much. `dim` is -1 in
  /// a replicated digit, and throughout a layout that is not tiled.
  int dim = -1;
  int64_t dimStride = 0;

  bool isReplicated() const { return stride == 0; }
  int64_t getValue(int64_t number) const { return number / weight % size; }
  bool operator==(const Digit &) const = default;
};

/// A layout in canonical form: two are equal exactly if they put the same
/// element in every slot of every thread.
///
/// The order of slots means nothing to the hardware, so ops that relate two
/// layouts (broadcast, reshape, transpose, reductions, the offsets of a run)
/// must accept any: they check with `hasSameOwners` and lower with `findSlot`
/// or `getSlotMap`. Inference relies on that.
class Layout {
public:
  /// Builds a layout from digits, those of each owner most significant first.
  /// Fails unless there are 32 lanes and 1 to 32 warps, and the digits reach
  /// each element in exactly one way.
  static llvm::Expected<Layout> get(llvm::ArrayRef<int64_t> shape,
                                    llvm::ArrayRef<Digit> digits);

  /// Deals out runs of `runLength` elements to the threads in turn.
  static llvm::Expected<Layout> getStrided(llvm::ArrayRef<int64_t> shape,
                                           int64_t runLength, int64_t numWarps);

  /// One slot, which stands for every element and is the same in all threads.
  static Layout getSplat(llvm::ArrayRef<int64_t> shape, int64_t numWarps);

  /// A tiled layout that fits any shape. A thread holds runs of `runs[d]`
  /// elements along each dimension `d`, which must divide it (empty: all 1).
  /// Lanes go to the dimensions in `laneOrder` and then warps to those in
  /// `warpOrder`, as many as divide what is left; the others are replicated.
  static Layout getBlocked(llvm::ArrayRef<int64_t> shape, int64_t numWarps,
                           llvm::ArrayRef<int64_t> runs,
                           llvm::ArrayRef<int64_t> laneOrder,
                           llvm::ArrayRef<int64_t> warpOrder);

  /// The blocked layout that fills dimensions from the last to the first.
  static Layout getRowMajor(llvm::ArrayRef<int64_t> shape, int64_t numWarps);

  //===--- Structure ------------------------------------------------------===//

  llvm::ArrayRef<int64_t> getShape() const { return shape; }
  int64_t getRank() const { return shape.size(); }
  int64_t getNumElements() const;
  int64_t getNumWarps() const { return count(Owner::Warp); }
  int64_t getNumThreads() const { return getNumWarps() * kLanesPerWarp; }
  int64_t getNumSlots() const { return count(Owner::Slot); }

  /// The digits of warp, lane and slot, each most significant first. None has
  /// size 1, and in a tiled layout none spans two dimensions.
  llvm::ArrayRef<Digit> getDigits() const { return digits; }
  llvm::ArrayRef<Digit> getDigits(Owner owner) const;

  /// Whether every digit moves along a single dimension, so that coordinates
  /// too are the sum of a thread's and a slot's. Otherwise (a strided layout
  /// of 64x24, say) only element numbers are.
  bool isTiled() const { return tiled; }

  /// Whether one value stands for the whole tile. A tile of one element is both
  /// a splat and tiled.
  bool isSplat() const;

  /// How many threads hold each element.
  int64_t getReplication() const;

  /// Into how many parts the digits of `owner` divide a dimension.
  int64_t getSpread(Owner owner, int64_t dim) const;

  /// The length of the aligned runs along `dim` that lie within one thread, in
  /// whichever slots.
  int64_t getRunLength(int64_t dim) const;

  //===--- Elements -------------------------------------------------------===//

  int64_t getElement(int64_t thread, int64_t slot) const {
    return getThreadOffset(thread) + getSlotOffset(slot);
  }
  int64_t getThreadOffset(int64_t thread) const;
  int64_t getSlotOffset(int64_t slot) const;

  /// The coordinates of the element that thread 0 has in `slot`.
  llvm::SmallVector<int64_t> getSlotCoordinates(int64_t slot) const;

  /// The slot in which an element's holders keep it.
  int64_t findSlot(int64_t element) const;
  int64_t findSlot(llvm::ArrayRef<int64_t> coordinates) const;

  /// The first of the threads that hold an element.
  int64_t findThread(int64_t element) const;

  /// Whether each thread holds the same elements in both, in whichever slots.
  bool hasSameOwners(const Layout &other) const;

  /// For each slot, the slot of `source` that has the same element. `source`
  /// has the same owners, or is a splat.
  llvm::SmallVector<int64_t> getSlotMap(const Layout &source) const;

  //===--- Algebra --------------------------------------------------------===//
  //
  // None of these moves an element to another thread. Those that name
  // dimensions need a tiled layout or a splat.

  /// Shrinks to size 1 the dimensions that have size 1 in `smaller`. Their lane
  /// and warp digits become replicated. This is the layout in which a broadcast
  /// to this layout needs its source.
  Layout collapse(llvm::ArrayRef<int64_t> smaller) const;

  /// The layout that reducing `dim` leaves: collapsed, without the dimension.
  Layout reduce(int64_t dim) const;

  /// A layout of `larger` that collapses to this one. Replicated lanes and
  /// warps spread over the dimensions that grow, above runs of `runLength`
  /// (or of as much of it as divides the last such dimension).
  Layout broadcast(llvm::ArrayRef<int64_t> larger, int64_t runLength = 1) const;

  /// Dimension `i` of the result is dimension `permutation[i]`. Keeps slots.
  Layout transpose(llvm::ArrayRef<int64_t> permutation) const;

  /// Keeps slots, and works on any layout. The result need not be tiled.
  Layout reshape(llvm::ArrayRef<int64_t> newShape) const;

  /// The layout of `size` positions from `offset` along `dim`, if they are the
  /// same slots of every thread.
  std::optional<Layout> slice(int64_t dim, int64_t offset, int64_t size) const;

  bool operator==(const Layout &) const = default;

  /// Equal for layouts that have the same owners.
  llvm::hash_code hashOwners() const;

private:
  /// Brings digits that are known to be valid into canonical form.
  Layout(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<Digit> digits);

  int64_t count(Owner owner) const;

  llvm::SmallVector<int64_t, 4> shape;
  llvm::SmallVector<Digit, 6> digits;
  bool tiled = false;
};

/// The row-major stride of each dimension.
llvm::SmallVector<int64_t> getRowMajorStrides(llvm::ArrayRef<int64_t> shape);

/// Fails unless all sizes are static and positive and their product is sane.
llvm::Error verifyTileShape(llvm::ArrayRef<int64_t> shape);

/// "64x24", or "a 0-d tile".
std::string formatShape(llvm::ArrayRef<int64_t> shape);

} // namespace mlir::fuse

#endif // FUSE_LAYOUT_LAYOUT_H
