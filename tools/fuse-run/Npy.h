//===- Npy.h - numpy's .npy format ------------------------------*- C++ -*-===//
//
// numpy has no bf16. It is written as uint16, and a void of two bytes, which is
// how numpy saves the type of ml_dtypes, is read as bf16.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_NPY_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_NPY_H

#include "Array.h"

#include <iosfwd>

namespace fuse::runtime {

/// Reads format versions 1 to 3, in either byte order. Throws on a bad file.
Array readNpy(std::istream &stream);

void writeNpy(std::ostream &stream, const Array &array);

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_NPY_H
