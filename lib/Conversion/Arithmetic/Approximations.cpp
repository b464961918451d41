//===- Approximations.cpp - Formulas on the approximate units -------------===//

#include "Approximations.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::fuse::arithmetic {

using std::numbers::inv_sqrtpi;
using std::numbers::log2e;
using std::numbers::pi;

/// Below this, a formula that subtracts from 1 has cancelled too many bits, and
/// two terms of the Taylor series are good to 2^-19.
static constexpr double nearZero = 1.0 / 16;

Real approximateExp2(Real x, Subnormals subnormals) {
  return x.callIntrinsic(subnormals == Subnormals::Flush
                             ? "llvm.nvvm.ex2.approx.ftz.f32"
                             : "llvm.nvvm.ex2.approx.f32");
}

Real approximateExp(Real x, Subnormals subnormals) {
  return approximateExp2(x * log2e, subnormals);
}

Real approximateLog2(Real x) {
  return x.callIntrinsic("llvm.nvvm.lg2.approx.f");
}

/// `far`, except that near zero it is slope * (x - x^3 / 3), as tanh and erf
/// both are.
static Real repairNearZero(Real x, Real far, double slope) {
  Real near = fma(x * x, -slope / 3, slope) * x;
  return select(abs(x) < nearZero, near, far);
}

Real approximateTanh(Real x) {
  Real denominator = approximateExp2(x * (2 * log2e), Subnormals::Flush) + 1;
  Real far =
      fma(denominator.callIntrinsic("llvm.nvvm.rcp.approx.ftz.f"), -2, 1);
  return repairNearZero(x, far, 1);
}

Real approximateErfAbsolutely(Real x) {
  // log2(erfc(a)) / a, fitted on [0, 4.2] for the least relative error in erf.
  // It keeps falling beyond, so the result stays at 1 without a clamp.
  static constexpr double coefficients[] = {
      -1.62790821, -0.918376489, -0.148936951, 0.0297972647, -0.00299609966};
  Real a = abs(x);
  Real erfc = approximateExp2(evaluatePolynomial(a, coefficients) * a,
                              Subnormals::Flush);
  return (x.constant(1) - erfc).apply<math::CopySignOp>(x);
}

Real approximateErf(Real x) {
  return repairNearZero(x, approximateErfAbsolutely(x), 2 * inv_sqrtpi);
}

/// The units are only accurate on [-pi, pi].
static Real removeWholeTurns(Real x) {
  constexpr double high = float(2 * pi), low = 2 * pi - high;
  Real turns = (x * (0.5 / pi)).apply<math::RoundEvenOp>();
  return fma(turns, -low, fma(turns, -high, x));
}

Real approximateSin(Real x) {
  return removeWholeTurns(x).callIntrinsic("llvm.nvvm.sin.approx.ftz.f");
}

Real approximateCos(Real x) {
  return removeWholeTurns(x).callIntrinsic("llvm.nvvm.cos.approx.ftz.f");
}

} // namespace mlir::fuse::arithmetic
