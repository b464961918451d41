//===- Reduction.cpp - The operations of atomics and reductions -----------===//

#include "Numerics/Reduction.h"

#include "Numerics/FloatFormat.h"
#include "Numerics/FloatRules.h"
#include "Support/Bits.h"

namespace fuse::sim {

static uint64_t reduceFloats(const Reduction &reduction, uint64_t old,
                             uint64_t operand) {
  FloatFormat format(reduction.type);
  auto flush = [&](uint64_t bits) {
    return reduction.flushes ? format.flush(bits) : bits;
  };
  double a = format.decode(flush(old)), b = format.decode(flush(operand));
  // A double is wide enough that rounding the sum twice does no harm.
  double result =
      reduction.op == Reduction::Add
          ? a + b
          : Extremum{reduction.op == Reduction::Max, reduction.keepsNaN}(a, b);
  return flush(format.encode(result, Rounding::NearestEven));
}

static uint64_t reduceIntegers(const Reduction &reduction, uint64_t a,
                               uint64_t b) {
  unsigned bits = reduction.type.bits();
  bool isLess = reduction.type.isSigned()
                    ? signExtend(a, bits) < signExtend(b, bits)
                    : a < b;
  switch (reduction.op) {
  case Reduction::Add:
    return (a + b) & lowBits(bits);
  case Reduction::Min:
    return isLess ? a : b;
  case Reduction::Max:
    return isLess ? b : a;
  case Reduction::And:
    return a & b;
  case Reduction::Or:
    return a | b;
  case Reduction::Xor:
    return a ^ b;
  case Reduction::Increment:
    return isLess ? a + 1 : 0;
  case Reduction::Decrement:
    return a == 0 || a > b ? b : a - 1;
  case Reduction::Exchange:
    break;
  }
  return b;
}

uint64_t Reduction::operator()(uint64_t old, uint64_t operand) const {
  if (!type.isFloat())
    return reduceIntegers(*this, old, operand);
  uint64_t result = 0;
  for (unsigned shift = 0; shift < type.bits(); shift += type.elementBits)
    result |= reduceFloats(*this, old >> shift, operand >> shift) << shift;
  return result;
}

bool Reduction::isValid() const {
  if (op == Increment || op == Decrement)
    return type == u32;
  if (op == Add || op == Min || op == Max)
    return type.kind != Type::Bits;
  return !type.isFloat();
}

} // namespace fuse::sim
