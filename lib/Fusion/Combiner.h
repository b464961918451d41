//===- Combiner.h - Reductions that may be taken in parallel ----*- C++ -*-===//

#ifndef FUSE_LIB_FUSION_COMBINER_H
#define FUSE_LIB_FUSION_COMBINER_H

#include "Accumulation.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <variant>

namespace mlir::fuse {

/// `acc = acc op a op b ...`, with one of the usual kinds.
struct KindCombiner {
  struct Term {
    Value value;
    bool isSubtracted;
  };
  vector::CombiningKind kind;
  SmallVector<Term, 1> terms;
};

/// Compares and selects, such as those of an argmax, proved to be associative.
struct SelectionCombiner {
  /// The usual argmax is associative only while no key is NaN. What such an
  /// element does decides how a flag, carried along, makes it so throughout.
  enum class OnNaN { NothingSpecial, Skips, Stops };

  /// For each slot of the accumulation, what is combined into it.
  SmallVector<Value, 2> elements;
  SmallVector<Operation *> ops;
  OnNaN onNaN = OnNaN::NothingSpecial;
  /// The place, among the slots, of the floating-point one.
  unsigned key = 0;

  /// Fills the region of a `fuse.reduce`. A flag, if any, is the last source,
  /// and is true for elements whose key is NaN.
  void build(Region &region, const Accumulation &accumulation) const;
};

using Combiner = std::variant<KindCombiner, SelectionCombiner>;

/// Nothing if the iterations must run in order.
std::optional<Combiner> findCombiner(const Accumulation &accumulation);

} // namespace mlir::fuse

#endif // FUSE_LIB_FUSION_COMBINER_H
