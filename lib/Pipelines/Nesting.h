//===- Nesting.h - Text that would overflow the stack -----------*- C++ -*-===//

#ifndef FUSE_LIB_PIPELINES_NESTING_H
#define FUSE_LIB_PIPELINES_NESTING_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace mlir::fuse {

struct ExcessiveNesting {
  size_t position;
  std::string message;
};

/// The first place at which `text` is nested too deeply for MLIR's parser and
/// printer, which recurse on brackets, on aliases and on affine operators.
std::optional<ExcessiveNesting> findExcessiveNesting(llvm::StringRef text);

} // namespace mlir::fuse

#endif // FUSE_LIB_PIPELINES_NESTING_H
