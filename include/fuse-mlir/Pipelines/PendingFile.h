//===- PendingFile.h - An output that is whole or absent --------*- C++ -*-===//

#ifndef FUSE_PIPELINES_PENDINGFILE_H
#define FUSE_PIPELINES_PENDINGFILE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"

namespace mlir::fuse {

/// A file that is written under another name, and takes its own when complete.
class PendingFile {
public:
  explicit PendingFile(StringRef destination) : destination(destination) {}
  PendingFile(const PendingFile &) = delete;
  ~PendingFile();

  /// Creates the draft, beside the destination or beside what that links to.
  llvm::Error create();
  StringRef getDraft() const { return draft; }
  llvm::Error commit();

private:
  llvm::Error fail(StringRef reason) const;

  std::string destination;
  SmallString<128> target;
  SmallString<128> draft;
};

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_PENDINGFILE_H
