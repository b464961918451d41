//===- CodeGen.h - From LLVM IR to PTX or to a host object ------*- C++ -*-===//

#ifndef FUSE_TARGET_CODEGEN_H
#define FUSE_TARGET_CODEGEN_H

#include "fuse-mlir/Target/Chip.h"
#include "llvm/Support/Error.h"

#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::fuse {

/// Links in what `module` needs from libdevice, optimises it and returns its
/// PTX. Floating-point ops are contracted only where their flags allow it.
/// An empty `cudaHome` means the usual places.
llvm::Expected<std::string> emitPtx(llvm::Module &module, const Chip &chip,
                                    StringRef cudaHome);

/// Returns a position-independent object file for the architecture that this
/// program runs on. It is barely optimised: host code only starts kernels.
llvm::Expected<std::string> emitHostObject(llvm::Module &module);

} // namespace mlir::fuse

#endif // FUSE_TARGET_CODEGEN_H
