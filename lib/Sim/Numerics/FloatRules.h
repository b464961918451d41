//===- FloatRules.h - Where PTX's arithmetic departs from the host's ------===//

#ifndef FUSE_SIM_NUMERICS_FLOATRULES_H
#define FUSE_SIM_NUMERICS_FLOATRULES_H

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace fuse::sim {

/// The modifiers that act on a floating-point operation's inputs and result.
/// They are data rather than template parameters: the selects cost little, and
/// each operation is compiled once.
struct FloatRules {
  /// `.ftz` sets this to the least normal number.
  float flushBelow = 0;
  /// `.sat` and `.relu`.
  bool clampsBelow = false, clampsAbove = false;

  template <typename T>
  T input(T value) const {
    return std::abs(value) < flushBelow ? std::copysign(T(0), value) : value;
  }

  /// Every f32 operation that yields a NaN yields the same one.
  template <typename T>
  T result(T value) const {
    value = input(value);
    value = clampsBelow && value <= 0 ? 0 : value;
    value = clampsAbove && value > 1 ? 1 : value;
    if constexpr (std::is_same_v<T, float>)
      value = std::isnan(value) ? std::bit_cast<float>(0x7fffffff) : value;
    return clampsAbove && std::isnan(value) ? 0 : value;
  }
};

/// `min` and `max`, which put -0 below +0.
struct Extremum {
  bool isMax = false;
  /// `.NaN`. Without it, a NaN loses to any number.
  bool keepsNaN = false;
  /// `.abs` and `.xorsign`.
  bool ofMagnitudes = false, xorsSigns = false;

  template <typename T>
  T operator()(T a, T b) const {
    T sign = std::copysign(T(1), a) * std::copysign(T(1), b);
    a = ofMagnitudes ? std::abs(a) : a;
    b = ofMagnitudes ? std::abs(b) : b;
    bool isLess = (a < b) | ((a == b) & (std::copysign(T(1), a) < 0));
    T result = isLess != isMax ? a : b;
    result = std::isnan(a) ? (keepsNaN ? a : b) : result;
    result = std::isnan(b) ? (keepsNaN ? b : a) : result;
    return xorsSigns ? std::copysign(result, sign) : result;
  }
};

} // namespace fuse::sim

#endif // FUSE_SIM_NUMERICS_FLOATRULES_H
