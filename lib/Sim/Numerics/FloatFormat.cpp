//===- FloatFormat.cpp - Exact rounding to any binary format --------------===//

#include "Numerics/FloatFormat.h"

#include "Support/Bits.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fuse::sim {

static int countExponentBits(Type type) {
  if (type == f64)
    return 11;
  if (type == f16 || type == e5m2)
    return 5;
  return type == e4m3 ? 4 : 8;
}

FloatFormat::FloatFormat(Type type)
    : exponentBits(countExponentBits(type.element())),
      fractionBits(type == tf32 ? 10 : type.elementBits - 1 - exponentBits),
      paddingBits(type == tf32 ? 13 : 0), hasInfinity(type.kind != Type::E4M3) {
}

uint64_t FloatFormat::largestFinite() const {
  return hasInfinity ? (lowBits(exponentBits) << fractionBits) - 1
                     : signBit() - 2;
}

uint64_t FloatFormat::pack(bool isNegative, uint64_t magnitude) const {
  return ((isNegative ? signBit() : 0) | magnitude) << paddingBits;
}

double FloatFormat::decode(uint64_t bits) const {
  bits >>= paddingBits;
  uint64_t magnitude = bits & (signBit() - 1);
  double sign = bits & signBit() ? -1 : 1;
  if (magnitude > largestFinite())
    return hasInfinity && magnitude == largestFinite() + 1 ? sign * INFINITY
                                                           : NAN;
  int steps = std::max(int(magnitude >> fractionBits) - 1, 0);
  uint64_t significand = magnitude - (uint64_t(steps) << fractionBits);
  return sign * std::ldexp(double(significand),
                           leastExponent() + steps - fractionBits);
}

/// Whether a directed rounding moves an inexact value away from zero.
static bool roundsOutward(Rounding rounding, bool isNegative) {
  return rounding == (isNegative ? Rounding::Down : Rounding::Up);
}

static bool isNearest(Rounding rounding) {
  return rounding == Rounding::NearestEven || rounding == Rounding::NearestAway;
}

static uint64_t shiftAndRound(uint64_t magnitude, int shift, bool isNegative,
                              Rounding rounding) {
  if (shift <= 0)
    return magnitude << -shift;
  __uint128_t unit = __uint128_t(1) << std::min(shift, 66);
  uint64_t kept = shift < 64 ? magnitude >> shift : 0;
  __uint128_t dropped = magnitude & (unit - 1);
  if (!isNearest(rounding))
    return kept + (dropped && roundsOutward(rounding, isNegative));
  if (2 * dropped == unit)
    return kept + (rounding == Rounding::NearestAway || kept % 2);
  return kept + (2 * dropped > unit);
}

uint64_t FloatFormat::encode(bool isNegative, uint64_t magnitude, int exponent,
                             Rounding rounding) const {
  if (magnitude == 0)
    return pack(isNegative, 0);
  int leading =
      std::max(exponent + 63 - std::countl_zero(magnitude), leastExponent());
  // The significand's leading one, and any carry, add to the exponent field.
  uint64_t bits = (uint64_t(leading - leastExponent()) << fractionBits) +
                  shiftAndRound(magnitude, leading - fractionBits - exponent,
                                isNegative, rounding);
  bool canOverflow = hasInfinity && (isNearest(rounding) ||
                                     roundsOutward(rounding, isNegative));
  return pack(isNegative, std::min(bits, largestFinite() + canOverflow));
}

uint64_t FloatFormat::encode(double value, Rounding rounding) const {
  if (std::isnan(value))
    return pack(false, signBit() - 1);
  if (std::isinf(value))
    return pack(value < 0, largestFinite() + hasInfinity);
  int exponent = 0;
  double fraction = std::frexp(std::abs(value), &exponent);
  return encode(std::signbit(value), uint64_t(fraction * 0x1p53), exponent - 53,
                rounding);
}

uint64_t FloatFormat::saturate(uint64_t bits) const {
  bool isInfinite = hasInfinity && (bits >> paddingBits & (signBit() - 1)) ==
                                       largestFinite() + 1;
  return bits - (uint64_t(isInfinite) << paddingBits);
}

uint64_t FloatFormat::flush(uint64_t bits) const {
  bool isSubnormal =
      !(bits >> (paddingBits + fractionBits) & lowBits(exponentBits));
  return isSubnormal ? bits & pack(true, 0) : bits;
}

double roundToIntegral(double value, Rounding rounding) {
  switch (rounding) {
  case Rounding::NearestEven:
    return std::nearbyint(value);
  case Rounding::TowardZero:
    return std::trunc(value);
  case Rounding::Down:
    return std::floor(value);
  case Rounding::Up:
    return std::ceil(value);
  case Rounding::NearestAway:
    break;
  }
  return std::round(value);
}

} // namespace fuse::sim
