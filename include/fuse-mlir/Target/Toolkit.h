//===- Toolkit.h - Finding ptxas and libdevice ------------------*- C++ -*-===//
//
// With a `cudaHome`, only that folder is searched. Without one: CUDA_HOME,
// CUDA_PATH, CUDA_ROOT, the toolkit of the ptxas on PATH, and last the toolkit
// that fuse was built with. An error lists the places tried.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_TARGET_TOOLKIT_H
#define FUSE_TARGET_TOOLKIT_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::fuse {

llvm::Expected<std::string> findPtxas(StringRef cudaHome);
llvm::Expected<std::string> findLibdevice(StringRef cudaHome);

} // namespace mlir::fuse

#endif // FUSE_TARGET_TOOLKIT_H
