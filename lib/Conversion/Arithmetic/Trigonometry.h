//===- Trigonometry.h - Sine, cosine and tangent in registers ---*- C++ -*-===//
//
// libdevice reduces a large angle in a local array, which gives every kernel
// that calls it a stack frame. These take f32 or f64, of any size.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_TRIGONOMETRY_H
#define FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_TRIGONOMETRY_H

#include "Real.h"

namespace mlir::fuse::arithmetic {

Real computeSin(Real x);
Real computeCos(Real x);
Real computeTan(Real x);

} // namespace mlir::fuse::arithmetic

#endif // FUSE_MLIR_LIB_CONVERSION_ARITHMETIC_TRIGONOMETRY_H
