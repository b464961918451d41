//===- Source.h - Reading a user's file -------------------------*- C++ -*-===//

#ifndef FUSE_PIPELINES_SOURCE_H
#define FUSE_PIPELINES_SOURCE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::fuse {

/// Opens text or bytecode at `path`, or standard input for "-". Drops a
/// byte-order mark, and refuses brackets nested so deeply that MLIR's parser
/// might overflow the stack. An error is a whole line, ready to print.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> openSource(StringRef path);

/// Parses and verifies the main buffer of `sources`, which the constants of
/// bytecode go on pointing into. Function arguments keep their names, as
/// locations.
OwningOpRef<ModuleOp>
parseSource(const std::shared_ptr<llvm::SourceMgr> &sources,
            MLIRContext &context);

} // namespace mlir::fuse

#endif // FUSE_PIPELINES_SOURCE_H
