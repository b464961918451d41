//===- Nesting.h - Input that would overflow the stack ----------*- C++ -*-===//

#ifndef FUSE_LIB_PIPELINES_NESTING_H
#define FUSE_LIB_PIPELINES_NESTING_H

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <string>

namespace mlir::fuse {

// Real IR stays below a tenth of each.
constexpr size_t maxBrackets = 256;
constexpr size_t maxAliasDepth = 2048;
constexpr size_t maxOperators = 1024;

struct ExcessiveNesting {
  size_t position;
  std::string message;
};

/// The first place at which `text` is nested too deeply for MLIR's parser and
/// printer, which recurse on brackets, on aliases and on affine operators.
std::optional<ExcessiveNesting> findExcessiveNesting(llvm::StringRef text);

/// The same for bytecode, which has no positions. Also says if the file is too
/// damaged to tell.
std::optional<std::string> findBytecodeFault(llvm::StringRef bytecode);

} // namespace mlir::fuse

#endif // FUSE_LIB_PIPELINES_NESTING_H
