//===- Approximate.h - Results no better than the ISA promises ------------===//
//
// Each function spoils the exact result by an error that depends only on its
// input and that reaches, but does not pass, the bound of the PTX ISA. A result
// that is zero, infinite or a power of two stays exact, as in the ISA's tables
// of special cases.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_NUMERICS_APPROXIMATE_H
#define FUSE_SIM_NUMERICS_APPROXIMATE_H

#include "Support/Lanes.h"

namespace fuse::sim::approximate {

/// The f32 forms replace the values of a whole warp, so that they vectorise.
using Row = Lanes<float>;

void exp2(Row &row);
void log2(Row &row);
void sin(Row &row);
void cos(Row &row);
void tanh(Row &row);
void sqrt(Row &row);
void reciprocal(Row &row);
void reciprocalSqrt(Row &row);
/// `div.full`, or `div.approx`, whose reciprocal of a huge divisor is zero.
void divide(Row &row, const Row &divisors, bool byReciprocal);

/// The f16 and bf16 forms, before they are rounded to their format.
float exp2ForHalf(float x, bool isBFloat);
float tanhForHalf(float x, bool isBFloat);

/// The `.ftz.f64` forms read and write only the upper 32 bits.
double coarseReciprocal(double x);
double coarseReciprocalSqrt(double x);

} // namespace fuse::sim::approximate

#endif // FUSE_SIM_NUMERICS_APPROXIMATE_H
