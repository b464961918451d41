//===- Context.cpp - What is loaded in one CUDA context -------------------===//

#include "Context.h"

#include "fuse-mlir/Runtime/Error.h"

#include <cstdlib>
#include <cstring>
#include <span>

using namespace fuse::runtime;

namespace {
struct Registry {
  /// Never destroyed: libraries' destructors run after those of statics.
  static Registry &get() {
    static auto *registry = new Registry;
    return *registry;
  }

  std::mutex mutex;
  std::unordered_map<uint64_t, Context> contexts;
};
} // namespace

/// A destroyed context's handle may be reused, but its id never is. Drivers
/// before CUDA 12 have only the handle.
static uint64_t getIdentity(const Driver &driver, CUcontext context) {
  if (!driver.cuCtxGetId)
    return reinterpret_cast<uintptr_t>(context);
  unsigned long long id = 0;
  driver.cuCtxGetId(context, &id);
  return id;
}

void Context::bindPrimary(int ordinal) {
  const Driver &driver = Driver::get();
  CUdevice device = 0;
  CUcontext context = nullptr;
  driver.cuDeviceGet(&device, ordinal);
  driver.cuDevicePrimaryCtxRetain(&context, device);
  driver.cuCtxSetCurrent(context);
}

Context &Context::getCurrent() {
  const Driver &driver = Driver::get();
  CUcontext handle = nullptr;
  driver.cuCtxGetCurrent(&handle);
  if (!handle) {
    bindPrimary(0);
    driver.cuCtxGetCurrent(&handle);
  }

  static thread_local uint64_t lastIdentity = 0;
  static thread_local Context *last = nullptr;
  uint64_t identity = getIdentity(driver, handle);
  if (!last || identity != lastIdentity) {
    Registry &registry = Registry::get();
    std::scoped_lock lock(registry.mutex);
    last = &registry.contexts[identity];
    lastIdentity = identity;
  }
  return *last;
}

void Context::forEach(const std::function<void(Context &)> &visit) {
  Registry &registry = Registry::get();
  std::scoped_lock lock(registry.mutex);
  for (auto &[identity, context] : registry.contexts)
    visit(context);
}

Context::Context() {
  const Driver &driver = Driver::get();
  char name[256] = {};
  driver.cuCtxGetDevice(&device);
  driver.cuDeviceGetName(name, sizeof name - 1, device);
  deviceName = name;
  int major = 0, minor = 0;
  driver.cuDeviceGetAttribute(
      &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  driver.cuDeviceGetAttribute(
      &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  capability = 10 * major + minor;
}

std::string Context::describeDevice() const {
  return concat(deviceName, " (sm_", capability, ")");
}

void fuse::runtime::upload(CUdeviceptr device, const void *host, size_t bytes) {
  const Driver &driver = getBoundDriver();
  driver.cuMemcpyHtoD(device, host, bytes);
  // From pageable memory, the copy returns when the data has only been staged.
  driver.cuStreamSynchronize(nullptr);
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

Module &Context::loadModule(const void *image) {
  return modules.try_emplace(image, image).first->second;
}

CUdeviceptr Context::loadConstant(FuseConstant constant) {
  if (constant.bytes == 0)
    return 0;
  std::pair key(constant.data, constant.bytes);
  if (auto found = constants.find(key); found != constants.end())
    return found->second;

  CUdeviceptr copy = 0;
  Driver::get().cuMemAlloc(&copy, constant.bytes);
  try {
    upload(copy, constant.data, constant.bytes);
  } catch (const Error &) {
    retiredConstants.push_back(copy);
    throw;
  }
  return constants[key] = copy;
}

std::string Context::advise(const FuseLibrary &library,
                            const Error &error) const {
  const auto *failure = dynamic_cast<const DriverError *>(&error);
  if (!failure)
    return "";
  char *suffix = nullptr;
  long wanted = std::strtol(
      library.chip + std::strcspn(library.chip, "0123456789"), &suffix, 10);
  if (capability < 80)
    return ": fuse needs sm_80 or newer";
  if (*suffix ? wanted != capability : wanted > capability)
    return concat(": compile it again with --chip=sm_", capability);
  if (failure->result != CUDA_ERROR_UNSUPPORTED_PTX_VERSION)
    return "";
  int version = Driver::get().getVersion();
  return concat(": the driver is too old, since it supports only CUDA ",
                version / 1000, ".", version % 1000 / 10);
}

void Context::load(const FuseLibrary &library) {
  if (std::shared_lock lock(mutex); libraries.contains(&library))
    return;

  std::scoped_lock lock(mutex);
  releaseRetired();
  try {
    for (const void *image : std::span(library.modules, library.numModules))
      loadModule(image);
    for (auto constant : std::span(library.constants, library.numConstants))
      loadConstant(constant);
  } catch (const Error &error) {
    throw error.with(" while loading a library compiled for ", library.chip,
                     " on ", describeDevice(), advise(library, error));
  }
  libraries.insert(&library);
}

Kernel &Context::getKernel(const void *image, std::string_view name) {
  {
    std::shared_lock lock(mutex);
    if (auto found = modules.find(image); found != modules.end())
      if (Kernel *kernel = found->second.findKernel(name))
        return *kernel;
  }
  std::scoped_lock lock(mutex);
  return loadModule(image).getKernel(name);
}

CUdeviceptr Context::getConstant(FuseConstant constant) {
  {
    std::shared_lock lock(mutex);
    auto found = constants.find({constant.data, constant.bytes});
    if (found != constants.end())
      return found->second;
  }
  std::scoped_lock lock(mutex);
  return loadConstant(constant);
}

//===----------------------------------------------------------------------===//
// Unloading
//===----------------------------------------------------------------------===//

void Context::retireModule(const void *image) {
  if (auto node = modules.extract(image))
    retiredModules.push_back(node.mapped().getHandle());
}

void Context::forgetModule(const void *image) {
  std::scoped_lock lock(mutex);
  retireModule(image);
}

void Context::forget(const FuseLibrary &library) {
  std::scoped_lock lock(mutex);
  libraries.erase(&library);
  for (const void *image : std::span(library.modules, library.numModules))
    retireModule(image);
  for (auto constant : std::span(library.constants, library.numConstants))
    if (auto node = constants.extract({constant.data, constant.bytes}))
      retiredConstants.push_back(node.mapped());
}

/// Drops each handle before its release, so a failure is reported only once.
template <typename Handle>
static void releaseAll(std::vector<Handle> &handles, const auto &release) {
  while (!handles.empty()) {
    Handle handle = handles.back();
    handles.pop_back();
    release(handle);
  }
}

/// A library may be closed while its last run is in flight, and the driver does
/// not promise to wait before it unloads a module or frees memory.
void Context::releaseRetired() {
  if (retiredModules.empty() && retiredConstants.empty())
    return;
  Driver::get().cuCtxSynchronize();
  releaseAll(retiredModules, Driver::get().cuModuleUnload);
  releaseAll(retiredConstants, Driver::get().cuMemFree);
}

void Context::unload(const FuseLibrary &library) {
  forget(library);
  std::scoped_lock lock(mutex);
  releaseRetired();
}
