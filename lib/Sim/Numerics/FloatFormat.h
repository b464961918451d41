//===- FloatFormat.h - Exact rounding to any binary format ----------------===//

#ifndef FUSE_SIM_NUMERICS_FLOATFORMAT_H
#define FUSE_SIM_NUMERICS_FLOATFORMAT_H

#include "Ptx/Type.h"

namespace fuse::sim {

enum class Rounding : uint8_t {
  NearestEven,
  TowardZero,
  Down,
  Up,
  NearestAway
};

class FloatFormat {
public:
  /// The format of one element of \p type.
  explicit FloatFormat(Type type);

  /// A double holds every value of every format exactly.
  double decode(uint64_t bits) const;
  uint64_t encode(double value, Rounding rounding) const;
  /// Encodes `magnitude * 2^exponent`, which may be too long for a double.
  uint64_t encode(bool isNegative, uint64_t magnitude, int exponent,
                  Rounding rounding) const;

  /// Replaces an infinity with the largest number of its sign.
  uint64_t saturate(uint64_t bits) const;
  /// Replaces a subnormal with the zero of its sign.
  uint64_t flush(uint64_t bits) const;

private:
  int leastExponent() const { return 2 - (1 << (exponentBits - 1)); }
  uint64_t signBit() const {
    return uint64_t(1) << (exponentBits + fractionBits);
  }
  uint64_t largestFinite() const;
  uint64_t pack(bool isNegative, uint64_t magnitude) const;

  int exponentBits, fractionBits;
  /// Unused bits below the fraction, which tf32 has.
  int paddingBits = 0;
  bool hasInfinity = true;
};

double roundToIntegral(double value, Rounding rounding);

} // namespace fuse::sim

#endif // FUSE_SIM_NUMERICS_FLOATFORMAT_H
