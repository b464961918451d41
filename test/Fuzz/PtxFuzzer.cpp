//===- PtxFuzzer.cpp - Loads arbitrary text as PTX, and runs it -----------===//
//
// Whatever the text, the simulator must run it or throw an Error, and an error
// in the text must name its line.
//
//===----------------------------------------------------------------------===//

#include "Load/Module.h"
#include "Machine/Launch.h"
#include "Memory/TensorMap.h"

#include <cstdlib>

using namespace fuse::sim;

static constexpr uint32_t bufferBytes = 16 << 10;

static TensorMap mapOf(const Region &buffer) {
  TensorMap map = TensorMap();
  map.address = buffer.base;
  map.element = f16;
  map.rank = 2;
  map.swizzleBytes = 128;
  map.dimensions[0] = {2, 63, 64, 1};
  map.dimensions[1] = {128, 127, 8, 1};
  map.checksum = map.computeChecksum();
  return map;
}

/// Every parameter points to \p buffer, or is a tensor map of it.
static Storage makeArguments(const Kernel &kernel, const Region &buffer) {
  Storage arguments;
  arguments.resize(kernel.parameterBytes);
  TensorMap map = mapOf(buffer);
  for (auto [offset, bytes] : kernel.parameters) {
    if (bytes == sizeof(CUtensorMap))
      (arguments.start() + offset).assign(&map, sizeof(map));
    else if (bytes == sizeof(buffer.base))
      (arguments.start() + offset).assign(&buffer.base, bytes);
  }
  return arguments;
}

static void loadAndRun(std::string text) {
  // The length decides the settings, so that a PTX file is a valid seed.
  Options options;
  options.check = text.size() % 2;
  options.reportPath = text.size() % 3 ? "" : "counts traffic";
  options.budget = 2000;
  uint32_t threads = text.find("wgmma") == std::string::npos ? 64 : 128;

  DeviceMemory memory(options.check, /*capacity=*/1 << 20);
  const Region &buffer =
      memory.allocate(bufferBytes, DeviceMemory::Kind::Device);
  buffer.start.clear(bufferBytes);
  Module module(std::move(text), memory, /*chip=*/nullptr);
  for (const auto &[name, kernel] : module.allKernels()) {
    Storage arguments = makeArguments(kernel, buffer);
    Region parameters{windowOf(Space::Param), arguments.size(),
                      arguments.start(), Space::Param};
    Launch{kernel, {2}, {threads}, bufferBytes, parameters, memory, options}
        .run();
  }
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    loadAndRun({data, size});
  } catch (const Error &error) {
    if (error.code == CUDA_ERROR_INVALID_PTX &&
        !std::string_view(error.what()).starts_with("PTX line "))
      std::abort();
  }
  return 0;
}
