//===- Modifiers.h - Modifiers that several families share ----------------===//

#ifndef FUSE_SIM_INSTRUCTIONS_MODIFIERS_H
#define FUSE_SIM_INSTRUCTIONS_MODIFIERS_H

#include "Decode/Decoder.h"
#include "Numerics/FloatFormat.h"
#include "Numerics/FloatRules.h"
#include "Numerics/Reduction.h"

namespace fuse::sim {

/// `.rn`, `.rz`, `.rm` or `.rp`.
std::optional<Rounding> acceptRounding(Decoder &d);
/// `.ftz`, for the types that have it.
FloatRules acceptFlush(Decoder &d, Type type);
/// `.ftz` and `.sat`.
FloatRules acceptFlushAndSaturate(Decoder &d, Type type);
/// The mnemonic `min` or `max`, with `.NaN` and `.xorsign.abs`.
Extremum acceptExtremum(Decoder &d);

/// `.v2`, `.v4` or `.v8`; otherwise 1.
unsigned acceptVectorSize(Decoder &d);
Reduction::Op expectReductionOp(Decoder &d);

struct MemoryOrder {
  /// Volatile, or with any semantics other than `.weak`.
  bool isStrong = false;
  bool releases = false;
};

/// The semantics and the scope. Every scope is treated as the widest.
MemoryOrder acceptMemoryOrder(Decoder &d);
/// Takes the hints about caches. Returns whether a policy operand follows.
bool acceptCacheHints(Decoder &d);

} // namespace fuse::sim

#endif // FUSE_SIM_INSTRUCTIONS_MODIFIERS_H
