//===- Scalar.h - A Python number as a scalar argument ----------*- C++ -*-===//

#ifndef FUSE_PYTHON_BINDINGS_SCALAR_H
#define FUSE_PYTHON_BINDINGS_SCALAR_H

#include "fuse-mlir/Runtime/Signature.h"

#include <nanobind/nanobind.h>

namespace fuse::python {

/// Writes to `storage` a number or a 0-d array, in the parameter's type. Floats
/// are rounded once. An integer may be in the signed or the unsigned range.
void convertScalar(const runtime::Parameter &parameter, nanobind::handle value,
                   uint64_t &storage);

} // namespace fuse::python

#endif // FUSE_PYTHON_BINDINGS_SCALAR_H
