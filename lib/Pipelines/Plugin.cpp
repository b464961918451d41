//===- Plugin.cpp - What a stock mlir-opt looks for in a plugin -----------===//

#include "fuse-mlir/Pipelines/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fuse", FUSE_VERSION,
          [](DialectRegistry *registry) { fuse::registerDialects(*registry); }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fuse", FUSE_VERSION, fuse::registerPasses};
}
