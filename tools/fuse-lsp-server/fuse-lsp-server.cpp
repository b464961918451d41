//===- fuse-lsp-server.cpp - The verifiers' errors, in an editor ----------===//

#include "fuse-mlir/Pipelines/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/thread.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::fuse::registerDialects(registry);
  // Upstream's server gives the parser whatever is typed, however deeply that
  // is nested. Only the part of a stack that is used takes memory.
  constexpr std::optional<unsigned> stackBytes = 1U << 30;
  bool hasFailed = false;
  llvm::thread(stackBytes, [&] {
    hasFailed = mlir::failed(mlir::MlirLspServerMain(argc, argv, registry));
  }).join();
  return hasFailed;
}
