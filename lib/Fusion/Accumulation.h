//===- Accumulation.h - How a linalg op arrives at a result -----*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_ACCUMULATION_H
#define FUSE_LIB_FUSION_ACCUMULATION_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::fuse {

/// The iterations of a linalg op that matter to one element of a result.
/// Indexing maps decide this, not iterator types: they are what the op means.
struct Accumulation {
  explicit Accumulation(OpResult result);

  /// The body's view of a result: its value so far, and its next value.
  BlockArgument getCurrent(unsigned slot) const;
  Value getNext(unsigned slot) const;
  AffineMap getMap(unsigned slot) const;
  Value getInit(unsigned slot) const;

  /// Whether every iteration of the free loops updates one and the same element
  /// of that result, and every element has such iterations.
  bool isRegular(unsigned slot) const;
  /// The tensors and scalars that the element is computed from.
  SetVector<Value> getSources() const;
  /// Reports the one form of linalg op that no kernel can follow.
  LogicalResult verify() const;

  mutable linalg::LinalgOp op;
  /// The result, and then the others whose running values it needs.
  SmallVector<unsigned, 2> slots;
  /// The loops that the element's coordinates leave open, in order.
  SmallVector<unsigned, 4> freeLoops;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_ACCUMULATION_H
