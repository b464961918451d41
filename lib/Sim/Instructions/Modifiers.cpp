//===- Modifiers.cpp - Modifiers that several families share --------------===//

#include "Instructions/Modifiers.h"

#include "Numerics/Half.h"

#include <cfloat>

namespace fuse::sim {

std::optional<Rounding> acceptRounding(Decoder &d) {
  if (std::optional<unsigned> index = d.acceptOneOf({"rn", "rz", "rm", "rp"}))
    return Rounding(*index);
  return std::nullopt;
}

FloatRules acceptFlush(Decoder &d, Type type) {
  FloatRules rules;
  if (type != f64 && d.accept("ftz"))
    rules.flushBelow = type.element() == f16 ? Float16::leastNormal : FLT_MIN;
  return rules;
}

FloatRules acceptFlushAndSaturate(Decoder &d, Type type) {
  FloatRules rules = acceptFlush(d, type);
  rules.clampsBelow = rules.clampsAbove = type != f64 && d.accept("sat");
  return rules;
}

Extremum acceptExtremum(Decoder &d) {
  Extremum extremum{d.mnemonic() == "max", d.accept("NaN"), d.accept("abs"),
                    d.accept("xorsign")};
  if (extremum.ofMagnitudes)
    d.requireChip(86);
  return extremum;
}

unsigned acceptVectorSize(Decoder &d) {
  std::optional<unsigned> index = d.acceptOneOf({"v2", "v4", "v8"});
  return index ? 2 << *index : 1;
}

Reduction::Op expectReductionOp(Decoder &d) {
  return Reduction::Op(d.expectOneOf(
      {"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch"}));
}

MemoryOrder acceptMemoryOrder(Decoder &d) {
  MemoryOrder order;
  d.accept("mmio");
  order.releases = d.acceptOneOf({"release", "acq_rel", "sc"}).has_value();
  order.isStrong =
      order.releases ||
      (!d.accept("weak") && d.acceptOneOf({"volatile", "relaxed", "acquire"}));
  if (d.accept("cluster"))
    d.requireChip(90);
  else
    d.acceptOneOf({"cta", "gpu", "sys"});
  return order;
}

bool acceptCacheHints(Decoder &d) {
  d.acceptOneOf({"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first",
                 "L1::evict_last", "L1::no_allocate"});
  d.acceptOneOf({"L2::evict_normal", "L2::evict_first", "L2::evict_last"});
  d.acceptOneOf({"L2::64B", "L2::128B", "L2::256B"});
  return d.accept("L2::cache_hint");
}

} // namespace fuse::sim
