//===- Ptxas.h - From PTX to a cubin ----------------------------*- C++ -*-===//
//
// Upstream can run ptxas too, but drops all that it prints when it succeeds.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_LIB_TARGET_PTXAS_H
#define FUSE_LIB_TARGET_PTXAS_H

#include "fuse-mlir/Target/Chip.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::fuse {

/// What one thread of a kernel needs.
struct KernelResources {
  int64_t registers = 0;
  int64_t spillBytes = 0;
  /// All local memory, spills included.
  int64_t stackBytes = 0;
};

struct Cubin {
  std::string bytes;
  llvm::StringMap<KernelResources> kernels;
  SmallVector<std::string> warnings;
};

/// Runs the ptxas at the path `ptxas`. Line information in the PTX is kept.
llvm::Expected<Cubin> assemblePtx(StringRef ptx, const Chip &chip,
                                  StringRef ptxas);

} // namespace mlir::fuse

#endif // FUSE_LIB_TARGET_PTXAS_H
