//===- MatrixTile.h - The product of one warp's matrix fragments ----------===//
//
// Every mma.sync and wgmma is made of products of a 16 x K tile and a K x 8
// tile. With g = lane / 4 and q = lane % 4, a fragment register holds elements
// of row g of A (or column g of B) at depths that depend only on q and on their
// place in the register. A and B spread their depths alike, so the sum over K
// can follow that order, and no element has to find its true coordinates.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_NUMERICS_MATRIXTILE_H
#define FUSE_SIM_NUMERICS_MATRIXTILE_H

#include "Ptx/Type.h"
#include "Support/Lanes.h"

#include <span>

namespace fuse::sim {

/// One register of a warp. As an 8 x 8 matrix of 16-bit elements, its rows lie
/// in order.
using Fragment = Lanes<uint32_t>;

/// Transposes a fragment of 16-bit elements.
Fragment transposeFragment(const Fragment &fragment);

/// The element at one place of one fragment register, for all lanes. Floats
/// hold the integer types and the sums of their products exactly.
using Plane = Lanes<float>;
constexpr unsigned maxPlanes = 16;

/// The registers of A or B, in the order in which `mma.sync` lists them.
struct MatrixOperand {
  std::span<const Fragment *const> fragments;
  Type element;
};

class LeftTile {
public:
  explicit LeftTile(const MatrixOperand &operand);
  void negate();

  /// A half is eight rows, and has `planeCount` planes.
  unsigned halfCount, planeCount;
  alignas(64) Plane planes[2][maxPlanes];
};

/// The registers of a 16 x 8 or 8 x 8 accumulator.
struct Accumulator {
  Type type;
  bool saturates = false;
  /// With no inputs, the sum starts from zero.
  std::span<const uint32_t *const> inputs;
  std::span<uint32_t *const> results;
};

/// Adds the product of \p left and \p right to \p accumulator.
void multiplyTile(const MatrixOperand &left, const MatrixOperand &right,
                  const Accumulator &accumulator);

/// Adds the product of each of \p lefts with \p right to its own accumulator.
void multiplyTiles(std::span<const LeftTile> lefts, const MatrixOperand &right,
                   std::span<const Accumulator> accumulators);

} // namespace fuse::sim

#endif // FUSE_SIM_NUMERICS_MATRIXTILE_H
