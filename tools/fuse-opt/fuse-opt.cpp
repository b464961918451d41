//===- fuse-opt.cpp - mlir-opt with the fuse dialect and passes -----------===//

#include "fuse-mlir/Pipelines/Registration.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::fuse::registerDialects(registry);
  mlir::registerAllPasses();
  mlir::fuse::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "fuse optimizer driver\n", registry));
}
