//===- Module.cpp - Kernels loaded into a context -------------------------===//

#include "Module.h"

#include "Container.h"
#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <algorithm>
#include <climits>
#include <tuple>
#include <vector>

using namespace fuse::runtime;

//===----------------------------------------------------------------------===//
// Kernel
//===----------------------------------------------------------------------===//

Kernel::Kernel(CUmodule module, std::string name) : name(std::move(name)) {
  try {
    Driver::get().cuModuleGetFunction(&function, module, this->name.c_str());
  } catch (const Error &error) {
    throw error.with(" for kernel '", this->name, "'");
  }
}

void Kernel::allowSharedBytes(int32_t bytes) {
  if (bytes <= sharedLimit)
    return;
  std::scoped_lock lock(sharedLimitMutex);
  if (bytes <= sharedLimit)
    return;
  Driver::get().cuFuncSetAttribute(
      function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  sharedLimit = bytes;
}

/// The driver takes 32 bits, and a truncated size could be a valid one.
static void checkFits(const Kernel::Extent &extent) {
  auto fits = [](int64_t size) { return size >= 0 && size <= UINT_MAX; };
  if (!std::ranges::all_of(extent, fits))
    throw Error(FuseDriverError, "the launch is beyond the driver's limits");
}

void Kernel::launch(Extent grid, Extent block, int32_t sharedBytes,
                    CUstream stream, void **parameters, void **extra) {
  try {
    checkFits(grid);
    checkFits(block);
    allowSharedBytes(sharedBytes);
    Driver::get().cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0],
                                 block[1], block[2], sharedBytes, stream,
                                 parameters, extra);
  } catch (const Error &error) {
    throw error.with(" for kernel '", name, "' (grid ", toString(grid),
                     ", block ", toString(block), ", ", sharedBytes,
                     " bytes of shared memory)");
  }
}

//===----------------------------------------------------------------------===//
// Module
//===----------------------------------------------------------------------===//

/// A cubin fits one family of chips. The driver can compile the PTX for later
/// ones, and the simulator takes nothing else.
static CUmodule load(const Container &container) {
  const Driver &driver = Driver::get();
  CUmodule module = nullptr;
  if (!container.cubin.empty()) {
    // The driver reads the ELF headers in place, so they must be aligned.
    std::vector<char> aligned(container.cubin.begin(), container.cubin.end());
    if (!driver.cuModuleLoadData.attempt(&module, aligned.data()))
      return module;
  }
  driver.cuModuleLoadData(&module, container.ptx.data());
  return module;
}

Module::Module(const void *image) {
  std::optional<Container> container = Container::readAt(image);
  if (!container) {
    Driver::get().cuModuleLoadData(&handle, image);
    return;
  }

  handle = load(*container);
  // The driver loads a kernel's code when it is first looked up, which may
  // allocate and synchronise. That must not happen during a run.
  try {
    for (std::string_view name : container->kernelNames)
      getKernel(name);
  } catch (const Error &) {
    std::ignore = Driver::get().cuModuleUnload.attempt(handle);
    throw;
  }
}

Kernel *Module::findKernel(std::string_view name) {
  auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : &found->second;
}

Kernel &Module::getKernel(std::string_view name) {
  std::string key(name);
  return kernels.try_emplace(key, handle, key).first->second;
}
