//===- FakeDriver.cpp - A driver that records and fails -------------------===//

#include "FakeDriver.h"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <source_location>

using test::FakeDriver;

static thread_local CUcontext currentContext;

FakeDriver &FakeDriver::get() {
  static FakeDriver driver;
  return driver;
}

FakeDriver::FakeDriver() {
  if (const char *plan = std::getenv("FAKE_DRIVER_FAILURE"))
    failingFunction = plan;
}

CUcontext FakeDriver::enterNewContext() {
  static std::atomic<uintptr_t> last = 1;
  return currentContext = reinterpret_cast<CUcontext>(++last);
}

/// For a benchmark that is not written in C++.
extern "C" void fakeKeepNoCalls() { FakeDriver::get().keepsCalls = false; }

void FakeDriver::clear() {
  calls.clear();
  failingCall = -1;
  failingFunction.clear();
}

using Caller = std::source_location;

/// What `failingFunction` has the driver's function `caller` return.
static CUresult getPlannedResult(Caller caller) {
  const std::string &plan = FakeDriver::get().failingFunction;
  size_t equals = plan.find('=');
  if (equals == std::string::npos)
    return CUDA_SUCCESS;
  std::string_view name = caller.function_name();
  name = name.substr(0, name.find_first_of("_("));
  return name.ends_with(plan.substr(0, equals))
             ? CUresult(std::stoi(plan.substr(equals + 1)))
             : CUDA_SUCCESS;
}

/// Records a call, and performs `effect` unless it is the one to fail.
static CUresult record(const std::string &call, int newResources, auto effect,
                       Caller caller = Caller::current()) {
  if (CUresult result = getPlannedResult(caller))
    return result;
  FakeDriver &driver = FakeDriver::get();
  std::scoped_lock lock(driver.mutex);
  driver.calls.push_back(call);
  if (driver.calls.size() - 1 == driver.failingCall)
    return CUDA_ERROR_OUT_OF_MEMORY;
  driver.liveResources += newResources;
  effect();
  return CUDA_SUCCESS;
}

static CUresult recordOn(CUstream stream, const char *call, auto effect,
                         Caller caller = Caller::current()) {
  if (!FakeDriver::get().keepsCalls)
    return CUDA_SUCCESS;
  auto number = reinterpret_cast<uintptr_t>(stream);
  return record(call + (" stream " + std::to_string(number)), 0, effect,
                caller);
}

template <typename T>
static CUresult answer(T *result, std::type_identity_t<T> value,
                       Caller caller = Caller::current()) {
  *result = value;
  return getPlannedResult(caller);
}

static void *toHost(CUdeviceptr address) {
  return reinterpret_cast<void *>(address);
}

CUresult cuInit(unsigned) { return getPlannedResult(Caller::current()); }

CUresult cuDriverGetVersion(int *version) { return answer(version, 12080); }

CUresult cuGetErrorName(CUresult error, const char **name) {
  if (error == CUDA_ERROR_NO_DEVICE)
    return answer(name, "CUDA_ERROR_NO_DEVICE");
  return answer(name, error == CUDA_ERROR_OUT_OF_MEMORY
                          ? "CUDA_ERROR_OUT_OF_MEMORY"
                          : "CUDA_ERROR_OTHER");
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return answer(device, ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice) {
  std::strncpy(name, "Fake GPU", size);
  return getPlannedResult(Caller::current());
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice) {
  int capability = FakeDriver::get().capability;
  return answer(value, which == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
                           ? capability / 10
                           : capability % 10);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
  return answer(context, reinterpret_cast<CUcontext>(1));
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return answer(context, currentContext);
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return answer(&currentContext, context);
}

CUresult cuCtxGetDevice(CUdevice *device) { return answer(device, 0); }

CUresult cuCtxSynchronize() {
  return record("cuCtxSynchronize", 0, [] {});
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  bool isCubin = *static_cast<const char *>(image) == '\177';
  if (isCubin && !FakeDriver::get().acceptsCubins)
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return record(isCubin ? "cuModuleLoadData cubin" : "cuModuleLoadData PTX", 1,
                [&] { *module = reinterpret_cast<CUmodule>(1); });
}

CUresult cuModuleUnload(CUmodule) {
  return record("cuModuleUnload", -1, [] {});
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *) {
  return record("cuModuleGetFunction", 0,
                [&] { *function = reinterpret_cast<CUfunction>(1); });
}

CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int value) {
  return record("cuFuncSetAttribute " + std::to_string(value), 0, [] {});
}

CUresult cuLaunchKernel(CUfunction, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, unsigned, CUstream stream, void **,
                        void **) {
  return recordOn(stream, "cuLaunchKernel", [] {});
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return record("cuMemAlloc", 1, [&] {
    *address = reinterpret_cast<CUdeviceptr>(std::calloc(bytes, 1));
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return record("cuMemFree", -1, [&] { std::free(toHost(address)); });
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
  if (CUresult result = getPlannedResult(Caller::current()))
    return result;
  *address = reinterpret_cast<CUdeviceptr>(std::malloc(bytes));
  return recordOn(stream, "cuMemAllocAsync", [] {});
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  if (CUresult result = getPlannedResult(Caller::current()))
    return result;
  std::free(toHost(address));
  return recordOn(stream, "cuMemFreeAsync", [] {});
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return record("cuMemcpyHtoD", 0,
                [&] { std::memcpy(toHost(to), from, bytes); });
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  return record("cuMemcpyDtoH", 0,
                [&] { std::memcpy(to, toHost(from), bytes); });
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  return recordOn(stream, "cuMemcpyDtoHAsync",
                  [&] { std::memcpy(to, toHost(from), bytes); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                       CUstream stream) {
  return recordOn(stream, "cuMemcpyAsync",
                  [&] { std::memcpy(toHost(to), toHost(from), bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                         CUstream stream) {
  return recordOn(stream, "cuMemsetD8Async",
                  [&] { std::memset(toHost(to), value, count); });
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType,
                                cuuint32_t, void *, const cuuint64_t *,
                                const cuuint64_t *strides, const cuuint32_t *,
                                const cuuint32_t *, CUtensorMapInterleave,
                                CUtensorMapSwizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  return record("cuTensorMapEncodeTiled stride " + std::to_string(*strides), 0,
                [&] { std::memset(map, 0xff, sizeof *map); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return recordOn(stream, "cuStreamSynchronize", [] {});
}
