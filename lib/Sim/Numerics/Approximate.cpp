//===- Approximate.cpp - Results no better than the ISA promises ----------===//

#include "Numerics/Approximate.h"

#include "Support/Bits.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

namespace fuse::sim::approximate {

/// The most relative error that rounding to f32 adds, and also the least that
/// one ulp can be. Each bound below leaves room for that rounding.
static constexpr double roundoff = 0x1p-24;

/// A number between -1 and 1. Negating \p x does not change it, which keeps odd
/// functions odd.
static double noise(float x) {
  return int32_t(scramble(std::bit_cast<uint32_t>(std::abs(x)))) * 0x1p-31;
}

static bool isSpecial(double value) {
  return !(std::bit_cast<uint64_t>(value) & lowBits(52));
}

static double spoil(double exact, float input, double relativeError) {
  return isSpecial(exact) ? exact : exact * (1 + noise(input) * relativeError);
}

static double spoilAbsolutely(double exact, float input, double error) {
  return isSpecial(exact) ? exact : exact + noise(input) * error;
}

/// At most 2 ulp.
float exp2(float x) { return spoil(std::exp2(double(x)), x, 1.5 * roundoff); }

/// At most 2^-22: absolute between 0.5 and 2, and relative elsewhere.
float log2(float x) {
  double exact = std::log2(double(x));
  if (isSpecial(x))
    return exact;
  return spoilAbsolutely(exact, x,
                         3 * roundoff * std::max(1.0, std::abs(exact)));
}

/// At most 2^-20.5 within 2 pi of zero and 2^-14.7 within 100 pi. The error
/// comes from reducing the argument, so it keeps growing beyond.
static float spoilWave(double exact, float x) {
  double error = std::max(0.6e-6, std::abs(x) * 0.95e-7);
  return std::clamp(spoilAbsolutely(exact, x, error), -1.0, 1.0);
}

float sin(float x) { return spoilWave(std::sin(double(x)), x); }
float cos(float x) { return spoilWave(std::cos(double(x)), x); }

/// Several times as fast as std::tanh, and far more exact than is needed.
static double nearlyExactTanh(float x) {
  if (std::abs(x) < 0x1p-12f)
    return x;
  double decay = std::exp(-2.0 * std::abs(x));
  return std::copysign((1 - decay) / (1 + decay), x);
}

/// A relative error of at most 2^-11. Subnormals pass through.
float tanh(float x) {
  if (std::abs(x) < FLT_MIN)
    return x;
  return std::clamp(spoil(nearlyExactTanh(x), x, 0x1p-11 - 2 * roundoff), -1.0,
                    1.0);
}

/// A relative error of at most 2^-23.
float sqrt(float x) { return spoil(std::sqrt(double(x)), x, 0.99 * roundoff); }

/// At most 1 ulp.
float reciprocal(float x) { return spoil(1.0 / x, x, 0.5 * roundoff); }

/// A relative error of at most 2^-22.9.
float reciprocalSqrt(float x) {
  return spoil(1 / std::sqrt(double(x)), x, 1.14 * roundoff);
}

/// At most 2 ulp. Dividing by a power of two is exact.
float divide(float a, float b) {
  return spoil(double(a) / b, b, isSpecial(b) ? 0 : 1.5 * roundoff);
}

float divideByReciprocal(float a, float b) {
  return std::abs(b) > 0x1p126f ? a * std::copysign(0.0f, b) : divide(a, b);
}

/// Relative errors of at most 2^-9.9 and 2^-7, of which rounding takes 2^-11
/// and 2^-8.
float exp2ForHalf(float x, bool isBFloat) {
  return spoil(std::exp2(double(x)), x, isBFloat ? 0.99 * 0x1p-8 : 0x1p-11);
}

/// Absolute errors of at most 2^-10.987 and 2^-8, of which rounding takes half.
float tanhForHalf(float x, bool isBFloat) {
  return std::clamp(spoil(nearlyExactTanh(x), x, isBFloat ? 0x1p-9 : 0x1p-12),
                    -1.0, 1.0);
}

static double upperHalf(double x) {
  if (std::isnan(x))
    return std::bit_cast<double>(uint64_t(0x7fffffff) << 32);
  if (std::abs(x) < DBL_MIN)
    return std::copysign(0.0, x);
  return std::bit_cast<double>(std::bit_cast<uint64_t>(x) & ~lowBits(32));
}

double coarseReciprocal(double x) { return upperHalf(1 / upperHalf(x)); }

double coarseReciprocalSqrt(double x) {
  return upperHalf(1 / std::sqrt(upperHalf(x)));
}

} // namespace fuse::sim::approximate
