//===- Atoms.h - Two layouts as one permutation of digits -------*- C++ -*-===//
//
// Split finely enough, the digits of two layouts are usually the same, with
// different owners. Those of size 2 are then the basis of a linear map over
// GF(2), and the odd ones repeat it. Every cheap route is read off this list.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_LAYOUT_ATOMS_H
#define FUSE_LIB_LAYOUT_ATOMS_H

#include "fuse-mlir/Layout/CastPlan.h"

namespace mlir::fuse {

/// Where one layout keeps an atom.
struct Holder {
  /// The atom's weight in the thread's number, or 0 if it counts slots.
  int64_t divisor = 0;

  bool isSlot() const { return divisor == 0; }
  bool isLane() const { return divisor > 0 && divisor < kLanesPerWarp; }
  bool isWarp() const { return divisor >= kLanesPerWarp; }
  bool operator==(const Holder &) const = default;
};

/// A digit of prime size in the number of an element.
struct Atom {
  int64_t size;
  int64_t stride;
  Holder from;
  Holder to;

  bool staysInSlots() const { return from.isSlot() && to.isSlot(); }
  int64_t getValue(int64_t element) const { return element / stride % size; }
  bool operator==(const Atom &) const = default;
};

using Atoms = llvm::SmallVector<Atom, 16>;

/// The atoms by increasing stride, or nothing if the layouts cut the tile at
/// places that do not divide each other, such as 24 and 64.
std::optional<Atoms> findAtoms(const Layout &from, const Layout &to);

/// The offset of each combination of values of `atoms`, the first fastest.
llvm::SmallVector<int64_t> getOffsets(llvm::ArrayRef<Atom> atoms);

/// `digit`, which is a lane's or a warp's, within the thread's number.
ThreadDigit getThreadDigit(const Digit &digit);

inline int64_t getElementBytes(int64_t bits) { return (bits + 7) / 8; }

/// The cost of a cast by selects and shuffles, if it stays within warps.
std::optional<CastEstimate>
estimateExchange(const Layout &from, const Layout &to, int64_t elementBits);

Cost estimateThroughShared(const Layout &from, const Layout &to,
                           int64_t elementBits);

} // namespace mlir::fuse

#endif // FUSE_LIB_LAYOUT_ATOMS_H
