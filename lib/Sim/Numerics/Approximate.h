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

namespace fuse::sim::approximate {

float exp2(float x);
float log2(float x);
float sin(float x);
float cos(float x);
float tanh(float x);
float sqrt(float x);
float reciprocal(float x);
float reciprocalSqrt(float x);
/// `div.full`.
float divide(float a, float b);
/// `div.approx`, whose reciprocal of a huge divisor is zero.
float divideByReciprocal(float a, float b);

/// The f16 and bf16 forms, before they are rounded to their format.
float exp2ForHalf(float x, bool isBFloat);
float tanhForHalf(float x, bool isBFloat);

/// The `.ftz.f64` forms read and write only the upper 32 bits.
double coarseReciprocal(double x);
double coarseReciprocalSqrt(double x);

} // namespace fuse::sim::approximate

#endif // FUSE_SIM_NUMERICS_APPROXIMATE_H
