//===- Mgpu.cpp - The functions that upstream's gpu-to-llvm calls ---------===//
//
// Their names and signatures are upstream's. None returns a status; see Abi.h
// for where failures go. Those that release something run after a failure too.
//
//===----------------------------------------------------------------------===//

#include "Context.h"
#include "Status.h"

using namespace fuse::runtime;

extern "C" {

//===----------------------------------------------------------------------===//
// Modules and kernels
//===----------------------------------------------------------------------===//

// These run in global constructors, before anybody could choose a driver or a
// context. So an image is its own handle, and loads where it is first used.
FUSE_EXPORT void *mgpuModuleLoad(void *image, int64_t size) { return image; }

FUSE_EXPORT void *mgpuModuleLoadJIT(void *ptx, int32_t optLevel) { return ptx; }

FUSE_EXPORT void mgpuModuleUnload(void *module) {
  Context::forEach([&](Context &context) { context.forgetModule(module); });
}

FUSE_EXPORT Kernel *mgpuModuleGetFunction(void *module, const char *name) {
  return unlessFailed([&] {
    if (!module)
      throw Error(FuseIncompatibleLibrary, "the module of kernel '", name,
                  "' is null: its global constructor has not run");
    return &Context::getCurrent().getKernel(module, name);
  });
}

FUSE_EXPORT void mgpuLaunchKernel(Kernel *kernel, int64_t gridX, int64_t gridY,
                                  int64_t gridZ, int64_t blockX, int64_t blockY,
                                  int64_t blockZ, int32_t sharedBytes,
                                  CUstream stream, void **parameters,
                                  void **extra, int64_t numParameters) {
  if (gridX == 0 || gridY == 0 || gridZ == 0)
    return;
  unlessFailed([&] {
    kernel->launch({gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes,
                   stream, parameters, extra);
  });
}

FUSE_EXPORT void mgpuSetDefaultDevice(int32_t ordinal) {
  unlessFailed([&] { Context::bindPrimary(ordinal); });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

FUSE_EXPORT void *mgpuMemAlloc(int64_t bytes, CUstream stream,
                               int8_t isHostShared) {
  return unlessFailed([&] {
    CUdeviceptr address = 0;
    if (bytes && isHostShared)
      getBoundDriver().cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL);
    else if (bytes)
      getBoundDriver().cuMemAlloc(&address, bytes);
    return reinterpret_cast<void *>(address);
  });
}

FUSE_EXPORT void mgpuMemFree(void *address, CUstream stream) {
  if (address)
    keepingFailure(
        [&] { getBoundDriver().cuMemFree(toDevicePointer(address)); });
}

FUSE_EXPORT void mgpuMemcpy(void *to, void *from, int64_t bytes,
                            CUstream stream) {
  // A donated argument may be copied onto itself.
  if (bytes == 0 || to == from)
    return;
  unlessFailed([&] {
    getBoundDriver().cuMemcpyAsync(toDevicePointer(to), toDevicePointer(from),
                                   bytes, stream);
  });
}

FUSE_EXPORT void mgpuMemset16(void *to, uint16_t value, int64_t count,
                              CUstream stream) {
  if (count)
    unlessFailed([&] {
      getBoundDriver().cuMemsetD16Async(toDevicePointer(to), value, count,
                                        stream);
    });
}

FUSE_EXPORT void mgpuMemset32(void *to, uint32_t value, int64_t count,
                              CUstream stream) {
  if (count)
    unlessFailed([&] {
      getBoundDriver().cuMemsetD32Async(toDevicePointer(to), value, count,
                                        stream);
    });
}

//===----------------------------------------------------------------------===//
// Streams and events
//===----------------------------------------------------------------------===//

FUSE_EXPORT CUstream mgpuStreamCreate() {
  return unlessFailed([] {
    CUstream stream = nullptr;
    getBoundDriver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    return stream;
  });
}

FUSE_EXPORT void mgpuStreamDestroy(CUstream stream) {
  if (stream)
    keepingFailure([&] { getBoundDriver().cuStreamDestroy(stream); });
}

FUSE_EXPORT void mgpuStreamSynchronize(CUstream stream) {
  keepingFailure([&] { getBoundDriver().cuStreamSynchronize(stream); });
}

FUSE_EXPORT void mgpuStreamWaitEvent(CUstream stream, CUevent event) {
  unlessFailed([&] { getBoundDriver().cuStreamWaitEvent(stream, event, 0); });
}

FUSE_EXPORT CUevent mgpuEventCreate() {
  return unlessFailed([] {
    CUevent event = nullptr;
    getBoundDriver().cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    return event;
  });
}

FUSE_EXPORT void mgpuEventDestroy(CUevent event) {
  if (event)
    keepingFailure([&] { getBoundDriver().cuEventDestroy(event); });
}

FUSE_EXPORT void mgpuEventRecord(CUevent event, CUstream stream) {
  unlessFailed([&] { getBoundDriver().cuEventRecord(event, stream); });
}

FUSE_EXPORT void mgpuEventSynchronize(CUevent event) {
  unlessFailed([&] { getBoundDriver().cuEventSynchronize(event); });
}

} // extern "C"
