//===- Source.h - Reading a user's file -------------------------*- C++ -*-===//

#ifndef FUSE_PIPELINES_SOURCE_H
#define FUSE_PIPELINES_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::fuse {

/// Why a source cannot be given to the parser. It prints as a whole line.
struct SourceError : llvm::ErrorInfo<SourceError> {
  SourceError(StringRef file, unsigned line, unsigned column,
              const Twine &reason)
      : file(file), line(line), column(column), reason(reason.str()) {}

  /// The error at `position` in `text`.
  static llvm::Error at(llvm::MemoryBufferRef text, size_t position,
                        const Twine &reason);

  void log(raw_ostream &out) const override;
  std::error_code convertToErrorCode() const override {
    return llvm::inconvertibleErrorCode();
  }

  static char ID; // NOLINT(readability-identifier-naming): LLVM's name.
  std::string file;
  /// Both 0 if the file as a whole is at fault.
  unsigned line, column;
  std::string reason;
};

/// Opens text or bytecode at `path`, or standard input for "-". Drops a
/// byte-order mark, and refuses brackets nested so deeply that MLIR's parser
/// might overflow the stack. An error is a SourceError.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> openSource(StringRef path);

/// The same for `contents` in memory, of which it makes a copy.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
copySource(StringRef contents, StringRef name);

/// Parses and verifies the main buffer of `sources`, which the constants of
/// bytecode go on pointing into. Function arguments keep their names, as
/// locations.
OwningOpRef<ModuleOp>
parseSource(const std::shared_ptr<llvm::SourceMgr> &sources,
            MLIRContext &context);

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_SOURCE_H
