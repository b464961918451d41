//===- Approximate.cpp - Results no better than the ISA promises ----------===//

#include "Numerics/Approximate.h"

#include "Support/Bits.h"
#include "Support/HostDispatch.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numbers>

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

/// Good to eleven digits wherever an f32 can hold the result, and exact for
/// integers. Unlike std::exp2, it vectorises.
[[gnu::always_inline]] static inline double nearlyExactExp2(double x) {
  x = x < -200 ? -200 : x > 200 ? 200 : x;
  // Adding this leaves the nearest integer, plus the bias, in the low bits.
  constexpr double shifter = 0x1.8p52 + 1023;
  double shifted = x + shifter;
  double rest = (x - (shifted - shifter)) * std::numbers::ln2, series = 1;
#pragma unroll
  for (int term = 9; term > 0; --term)
    series = 1 + series * (rest * (1.0 / term));
  return series * std::bit_cast<double>(std::bit_cast<uint64_t>(shifted) << 52);
}

[[gnu::always_inline]] static inline double nearlyExactTanh(float x) {
  double decay = nearlyExactExp2(-2 * std::numbers::log2e * std::abs(x));
  double result = std::copysign((1 - decay) / (1 + decay), double(x));
  return std::abs(x) < 0x1p-12f ? x : result;
}

static double clampToUnit(double x) { return x < -1 ? -1 : x > 1 ? 1 : x; }

/// At most 2 ulp.
FUSE_SIM_HOST_DISPATCH static void exp2Row(Row &row) {
  for (float &x : row)
    x = spoil(nearlyExactExp2(x), x, 1.5 * roundoff);
}

/// A relative error of at most 2^-11. Subnormals pass through.
FUSE_SIM_HOST_DISPATCH static void tanhRow(Row &row) {
  for (float &x : row) {
    float result =
        clampToUnit(spoil(nearlyExactTanh(x), x, 0x1p-11 - 2 * roundoff));
    x = std::abs(x) < FLT_MIN ? x : result;
  }
}

/// At most 2 ulp. Dividing by a power of two is exact.
FUSE_SIM_HOST_DISPATCH static void
divideRow(Row &__restrict row, const Row &divisors, bool byReciprocal) {
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    float a = row[lane], b = divisors[lane];
    float quotient = spoil(double(a) / b, b, isSpecial(b) ? 0 : 1.5 * roundoff);
    row[lane] = byReciprocal && std::abs(b) > 0x1p126f
                    ? a * std::copysign(0.0f, b)
                    : quotient;
  }
}

void exp2(Row &row) { exp2Row(row); }
void tanh(Row &row) { tanhRow(row); }
void divide(Row &row, const Row &divisors, bool byReciprocal) {
  divideRow(row, divisors, byReciprocal);
}

/// At most 2^-22: absolute between 0.5 and 2, and relative elsewhere.
void log2(Row &row) {
  for (float &x : row) {
    double exact = std::log2(double(x));
    double error = 3 * roundoff * std::max(1.0, std::abs(exact));
    x = isSpecial(x) ? exact : spoilAbsolutely(exact, x, error);
  }
}

/// At most 2^-20.5 within 2 pi of zero and 2^-14.7 within 100 pi. The error
/// comes from reducing the argument, so it keeps growing beyond.
static float spoilWave(double exact, float x) {
  double error = std::max(0.6e-6, std::abs(x) * 0.95e-7);
  return clampToUnit(spoilAbsolutely(exact, x, error));
}

void sin(Row &row) {
  for (float &x : row)
    x = spoilWave(std::sin(double(x)), x);
}

void cos(Row &row) {
  for (float &x : row)
    x = spoilWave(std::cos(double(x)), x);
}

/// A relative error of at most 2^-23.
void sqrt(Row &row) {
  for (float &x : row)
    x = spoil(std::sqrt(double(x)), x, 0.99 * roundoff);
}

/// At most 1 ulp.
void reciprocal(Row &row) {
  for (float &x : row)
    x = spoil(1.0 / x, x, 0.5 * roundoff);
}

/// A relative error of at most 2^-22.9.
void reciprocalSqrt(Row &row) {
  for (float &x : row)
    x = spoil(1 / std::sqrt(double(x)), x, 1.14 * roundoff);
}

/// Relative errors of at most 2^-9.9 and 2^-7, of which rounding takes 2^-11
/// and 2^-8.
float exp2ForHalf(float x, bool isBFloat) {
  return spoil(std::exp2(double(x)), x, isBFloat ? 0.99 * 0x1p-8 : 0x1p-11);
}

/// Absolute errors of at most 2^-10.987 and 2^-8, of which rounding takes half.
float tanhForHalf(float x, bool isBFloat) {
  return clampToUnit(spoil(nearlyExactTanh(x), x, isBFloat ? 0x1p-9 : 0x1p-12));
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
