//===- Report.h - What was fused, and what it costs -------------*- C++ -*-===//

#ifndef FUSE_LIB_PIPELINES_REPORT_H
#define FUSE_LIB_PIPELINES_REPORT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fuse {

class Report {
public:
  /// Notes what the tile kernels of `module` say, since lowering forgets it.
  explicit Report(ModuleOp module);

  /// Adds what the binaries and their launches in `module` say.
  void addResources(ModuleOp module);

  void print(raw_ostream &out, StringRef chip) const;

private:
  struct Kernel {
    Location source;
    unsigned warps;
    /// The attribute `fuse.report`, from fusion and scheduling. May be null.
    DictionaryAttr notes;
    /// From ptxas.
    DictionaryAttr resources = nullptr;
    int64_t sharedBytes = 0;
  };

  llvm::MapVector<StringAttr, Kernel> kernels;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_PIPELINES_REPORT_H
