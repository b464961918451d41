//===- QuietContext.h - A context for the dialect's fuzzers -----*- C++ -*-===//

#ifndef FUSE_MLIR_TEST_FUZZ_QUIETCONTEXT_H
#define FUSE_MLIR_TEST_FUZZ_QUIETCONTEXT_H

#include "fuse-mlir/Dialect/FuseDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace test {

/// A context that prints no diagnostics. It never frees an attribute, so now
/// and then a new one takes its place.
inline mlir::MLIRContext &getQuietContext() {
  using namespace mlir;
  static std::optional<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 10000 == 0) {
    context.emplace(MLIRContext::Threading::DISABLED);
    context->loadDialect<fuse::FuseDialect, func::FuncDialect,
                         math::MathDialect, memref::MemRefDialect,
                         scf::SCFDialect, tensor::TensorDialect>();
    context->allowUnregisteredDialects();
    context->printOpOnDiagnostic(false);
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return *context;
}

} // namespace test

#endif // FUSE_MLIR_TEST_FUZZ_QUIETCONTEXT_H
