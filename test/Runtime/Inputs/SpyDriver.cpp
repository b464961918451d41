//===- SpyDriver.cpp - The simulator, with its calls recorded -------------===//
//
// Defines the functions that load, allocate, copy, enqueue or wait. The runtime
// finds all others in the simulator, which this library links.
//
//===----------------------------------------------------------------------===//

#include <cuda.h>
#include <dlfcn.h>
#include <mutex>
#include <string>

namespace {
struct Spy {
  static Spy &get() {
    static Spy spy;
    return spy;
  }

  std::mutex mutex;
  std::string calls;
  int callsBeforeFailure = -1;
};
} // namespace

/// Forgets the calls so far, and makes the one with this index fail, if any.
extern "C" void spyReset(int failingCall) {
  Spy::get().calls.clear();
  Spy::get().callsBeforeFailure = failingCall;
}

/// A line for each call: the function, and its stream or 0.
extern "C" const char *spyGetCalls() { return Spy::get().calls.c_str(); }

template <typename... Arguments>
static CUresult passOn(const char *name, CUstream stream,
                       Arguments... arguments) {
  {
    Spy &spy = Spy::get();
    std::scoped_lock lock(spy.mutex);
    spy.calls += name;
    spy.calls +=
        " " + std::to_string(reinterpret_cast<uintptr_t>(stream)) + "\n";
    if (spy.callsBeforeFailure-- == 0)
      return CUDA_ERROR_OUT_OF_MEMORY;
  }
  return reinterpret_cast<CUresult (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(
      arguments...);
}

// `__func__` is the name that cuda.h has given the current version.
CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  // The simulator would refuse a cubin, and the runtime then try the PTX.
  if (*static_cast<const char *>(image) == '\177')
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  return passOn(__func__, nullptr, module, image);
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  return passOn(__func__, nullptr, function, module, name);
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  return passOn(__func__, nullptr, address, bytes);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags) {
  return passOn(__func__, nullptr, address, bytes, flags);
}

CUresult cuMemFree(CUdeviceptr address) {
  return passOn(__func__, nullptr, address);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
  return passOn(__func__, stream, address, bytes, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return passOn(__func__, stream, address, stream);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return passOn(__func__, stream, event, stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return passOn(__func__, stream, stream, event, flags);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  return passOn(__func__, nullptr, to, from, bytes);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  return passOn(__func__, nullptr, to, from, bytes);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes,
                           CUstream stream) {
  return passOn(__func__, stream, to, from, bytes, stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                       CUstream stream) {
  return passOn(__func__, stream, to, from, bytes, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                         CUstream stream) {
  return passOn(__func__, stream, to, value, count, stream);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count,
                          CUstream stream) {
  return passOn(__func__, stream, to, value, count, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count,
                          CUstream stream) {
  return passOn(__func__, stream, to, value, count, stream);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  return passOn(__func__, stream, function, gridX, gridY, gridZ, blockX, blockY,
                blockZ, sharedBytes, stream, parameters, extra);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  return passOn(__func__, nullptr, stream, flags);
}

CUresult cuStreamSynchronize(CUstream stream) {
  return passOn(__func__, stream, stream);
}

CUresult cuCtxSynchronize() { return passOn(__func__, nullptr); }

CUresult cuEventSynchronize(CUevent event) {
  return passOn(__func__, nullptr, event);
}
