//===- Arrangement.h - Where a cast puts elements in memory -----*- C++ -*-===//

#ifndef FUSE_LIB_LAYOUT_ARRANGEMENT_H
#define FUSE_LIB_LAYOUT_ARRANGEMENT_H

#include "Atoms.h"
#include "fuse-mlir/Layout/Cost.h"

namespace mlir::fuse {

/// Selects the source's or the result's holder of an atom.
using Side = Holder Atom::*;

/// 32 banks of 4 bytes.
inline constexpr int64_t kBankRowBytes = 128;

/// What one instruction of one side covers.
struct AccessShape {
  SharedTransfer::Kind kind = SharedTransfer::Kind::Vector;
  /// The slot atoms of a vector, or of one register of a matrix.
  Atoms vector;
  /// For a matrix, the atom behind each bit of the lane that supplies an
  /// address: three for the row, and up to two slot atoms for the register.
  Atoms addressed;
};

/// A mixed-radix order of the atoms in memory, in which some atoms also flip a
/// lower bit.
struct Arrangement {
  struct Placed {
    Atom atom;
    int64_t weight;
    /// The bit of the address that the atom flips, or 0.
    int64_t flip = 0;
  };

  llvm::SmallVector<Placed, 16> atoms;
  AccessShape stores;
  AccessShape loads;
  Cost cost = 0;

  const Placed &find(const Atom &atom) const;
};

/// The cheapest arrangement that has no bank conflicts.
Arrangement arrange(const Layout &from, const Layout &to,
                    llvm::ArrayRef<Atom> atoms, int64_t elementBytes,
                    const SharedOptions &options);

} // namespace mlir::fuse

#endif // FUSE_LIB_LAYOUT_ARRANGEMENT_H
