//===- TrialRead.h - Input that would end the process -----------*- C++ -*-===//

#ifndef FUSE_PIPELINES_TRIALREAD_H
#define FUSE_PIPELINES_TRIALREAD_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::fuse {

/// Like `openSource`, but first lets a child process read the source, since
/// some mistakes make MLIR crash or never end. This forks, so it is for a
/// tool's `main` and not for a library.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
openSourceAfterTrial(llvm::StringRef path);

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_TRIALREAD_H
