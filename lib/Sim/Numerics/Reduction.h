//===- Reduction.h - The operations of atomics and reductions -------------===//

#ifndef FUSE_SIM_NUMERICS_REDUCTION_H
#define FUSE_SIM_NUMERICS_REDUCTION_H

#include "Ptx/Type.h"

namespace fuse::sim {

struct Reduction {
  enum Op { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange };

  Op op;
  Type type;
  /// `atom.add.f32` flushes subnormals, but only in global memory.
  bool flushes = false;
  /// `.NaN`, for a minimum or a maximum.
  bool keepsNaN = false;

  /// Takes and returns the bits of a value of the type, zero-extended.
  uint64_t operator()(uint64_t old, uint64_t operand) const;
  /// Whether PTX has this operation for this type.
  bool isValid() const;
};

} // namespace fuse::sim

#endif // FUSE_SIM_NUMERICS_REDUCTION_H
