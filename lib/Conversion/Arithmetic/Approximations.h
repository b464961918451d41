//===- Approximations.h - Formulas on the approximate units -----*- C++ -*-===//
//
// All work on f32, are free of branches, and keep NaN and the infinities.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_APPROXIMATIONS_H
#define FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_APPROXIMATIONS_H

#include "Real.h"

namespace mlir::fuse::arithmetic {

/// Flushing saves the three instructions that scale a subnormal into range.
enum class Subnormals { Keep, Flush };

/// Relative error 2^-22.
Real approximateExp2(Real x, Subnormals subnormals);

/// Relative error 2^-22, plus 2^-23 times |x|.
Real approximateExp(Real x, Subnormals subnormals);

/// Relative error 2^-22, but between 0.5 and 2 that is the absolute error.
Real approximateLog2(Real x);

/// Relative error 2^-16.
Real approximateTanh(Real x);

/// Relative error 2^-17.
Real approximateErf(Real x);

/// Absolute error 2^-19: enough for a result that is added to 1.
Real approximateErfAbsolutely(Real x);

/// Absolute error 2^-19 for |x| up to 2^16, growing with |x| beyond.
Real approximateSin(Real x);
Real approximateCos(Real x);

} // namespace mlir::fuse::arithmetic

#endif // FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_APPROXIMATIONS_H
