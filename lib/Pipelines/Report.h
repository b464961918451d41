//===- Report.h - What was fused, and what it costs -------------*- C++ -*-===//

#ifndef FUSE_LIB_PIPELINES_REPORT_H
#define FUSE_LIB_PIPELINES_REPORT_H

#include "fuse-mlir/Conversion/Host/EntryPoint.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::fuse {

class Report {
public:
  /// Notes what the tile kernels and the core functions of `module` say, since
  /// lowering forgets it.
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
    int64_t numLaunches = 0;
  };
  struct Function {
    std::string name;
    /// Nothing if it depends on the arguments.
    std::optional<int64_t> workspaceBytes;
    int64_t constantBytes = 0;
    /// A line for each copy between buffers.
    std::string copies;
  };

  void addFunction(func::FuncOp core, const EntryPoint &entry,
                   func::FuncOp shape);

  llvm::MapVector<StringAttr, Kernel> kernels;
  SmallVector<Function, 1> functions;
};

} // namespace mlir::fuse

#endif // FUSE_LIB_PIPELINES_REPORT_H
