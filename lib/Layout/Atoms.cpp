//===- Atoms.cpp - The common refinement of two layouts -------------------===//

#include "Atoms.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mlir::fuse;

ThreadDigit mlir::fuse::getThreadDigit(const Digit &digit) {
  int64_t unit = digit.owner == Owner::Warp ? kLanesPerWarp : 1;
  return {digit.weight * unit, digit.size};
}

static bool selectsThread(const Digit &digit) {
  return digit.owner != Owner::Slot && !digit.isReplicated();
}

static Holder findHolder(const Layout &layout, int64_t stride) {
  for (const Digit &digit : layout.getDigits())
    if (selectsThread(digit) && digit.stride <= stride &&
        stride < digit.stride * digit.size)
      return {getThreadDigit(digit).divisor * (stride / digit.stride)};
  return {};
}

static int64_t getLeastFactor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; ++factor)
    if (number % factor == 0)
      return factor;
  return number;
}

std::optional<Atoms> mlir::fuse::findAtoms(const Layout &from,
                                           const Layout &to) {
  // How slots are numbered does not matter, so only thread digits cut.
  SmallVector<int64_t, 24> cuts = {from.getNumElements()};
  for (const Digit &digit :
       concat<const Digit>(from.getDigits(), to.getDigits()))
    if (selectsThread(digit))
      cuts.append({digit.stride, digit.stride * digit.size});
  sort(cuts);

  Atoms atoms;
  int64_t stride = 1;
  for (int64_t cut : cuts) {
    if (cut % stride)
      return std::nullopt;
    while (stride < cut) {
      int64_t size = getLeastFactor(cut / stride);
      atoms.push_back(
          {size, stride, findHolder(from, stride), findHolder(to, stride)});
      stride *= size;
    }
  }
  return atoms;
}

SmallVector<int64_t> mlir::fuse::getOffsets(ArrayRef<Atom> atoms) {
  SmallVector<int64_t> offsets = {0};
  for (const Atom &atom : atoms)
    for (size_t i = 0, step = offsets.size(); i < step * (atom.size - 1); ++i)
      offsets.push_back(offsets[i] + atom.stride);
  return offsets;
}
