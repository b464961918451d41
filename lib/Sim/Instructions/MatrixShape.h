//===- MatrixShape.h - Modifiers that mma.sync and wgmma share ------------===//

#ifndef FUSE_SIM_INSTRUCTIONS_MATRIXSHAPE_H
#define FUSE_SIM_INSTRUCTIONS_MATRIXSHAPE_H

#include "Decode/Decoder.h"

namespace fuse::sim {

struct MatrixShape {
  unsigned m, n, k;
};

struct ProductTypes {
  Type result, left, right;
};

/// `.sync.aligned`.
void expectWholeWarp(Decoder &d);
/// A modifier such as `.m16n8k16`.
MatrixShape expectShape(Decoder &d);
/// The types of D, A and B, in a combination that tensor cores have.
ProductTypes expectProductTypes(Decoder &d);

} // namespace fuse::sim

#endif // FUSE_SIM_INSTRUCTIONS_MATRIXSHAPE_H
