//===- Device.cpp - Choose a driver and move data to it -------------------===//

#include "fuse-mlir/Runtime/Device.h"

#include "Context.h"
#include "Status.h"

#include <cstdio>

using namespace fuse::runtime;

FuseStatus fuseSelectDriver(const char *choice) {
  return toStatus([&] { Driver::select(choice ? choice : "auto"); });
}

FuseStatus fuseGetDeviceInfo(FuseDeviceInfo *info) {
  return toStatus([&] {
    Context &context = Context::getCurrent();
    info->device = {kDLCUDA, context.getDeviceOrdinal()};
    info->isSimulator = context.isSimulator();
    std::snprintf(info->name, sizeof info->name, "%s",
                  context.getDeviceName().c_str());
  });
}

static FuseStatus allocate(void **data, int64_t bytes, auto callDriver) {
  return toStatus([&] {
    *data = nullptr;
    if (bytes < 0)
      throw Error(FuseInvalidArgument, "cannot allocate ", bytes, " bytes");
    if (bytes == 0)
      return;
    const Driver &driver = getBoundDriver();
    CUdeviceptr address = 0;
    try {
      callDriver(driver, address);
    } catch (const Error &error) {
      throw error.with(" for ", bytes, " bytes");
    }
    *data = reinterpret_cast<void *>(address);
  });
}

FuseStatus fuseAllocate(void **data, int64_t bytes) {
  return allocate(data, bytes, [&](const Driver &driver, CUdeviceptr &address) {
    driver.cuMemAlloc(&address, bytes);
  });
}

/// Calls `ordered`, or else `plain`: a virtual GPU may have no memory pools.
static void preferringPools(auto ordered, auto plain) {
  try {
    ordered();
  } catch (const DriverError &error) {
    if (error.result != CUDA_ERROR_NOT_SUPPORTED)
      throw;
    plain();
  }
}

FuseStatus fuseAllocateAsync(void **data, int64_t bytes, void *stream) {
  return allocate(data, bytes, [&](const Driver &driver, CUdeviceptr &address) {
    auto *queue = static_cast<CUstream>(stream);
    preferringPools([&] { driver.cuMemAllocAsync(&address, bytes, queue); },
                    [&] { driver.cuMemAlloc(&address, bytes); });
  });
}

FuseStatus fuseFree(void *data) {
  return toStatus([&] {
    if (data)
      getBoundDriver().cuMemFree(toDevicePointer(data));
  });
}

FuseStatus fuseFreeAsync(void *data, void *stream) {
  return toStatus([&] {
    if (!data)
      return;
    const Driver &driver = getBoundDriver();
    auto *queue = static_cast<CUstream>(stream);
    preferringPools(
        [&] { driver.cuMemFreeAsync(toDevicePointer(data), queue); },
        [&] {
          driver.cuStreamSynchronize(queue);
          driver.cuMemFree(toDevicePointer(data));
        });
  });
}

FuseStatus fuseWaitForStream(void *waiter, void *other) {
  return toStatus([&] {
    const Driver &driver = getBoundDriver();
    CUevent event = nullptr;
    driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    try {
      driver.cuEventRecord(event, static_cast<CUstream>(other));
      driver.cuStreamWaitEvent(static_cast<CUstream>(waiter), event, 0);
    } catch (const Error &) {
      std::ignore = driver.cuEventDestroy.attempt(event);
      throw;
    }
    driver.cuEventDestroy(event);
  });
}

FuseStatus fuseGetContext(void **context) {
  return toStatus([&] {
    CUcontext current = nullptr;
    getBoundDriver().cuCtxGetCurrent(&current);
    *context = current;
  });
}

FuseStatus fuseExchangeContext(void **context) {
  return toStatus([&] {
    const Driver &driver = Driver::get();
    CUcontext previous = nullptr;
    driver.cuCtxGetCurrent(&previous);
    if (previous != *context)
      driver.cuCtxSetCurrent(static_cast<CUcontext>(*context));
    *context = previous;
  });
}

FuseStatus fuseCopyToDevice(void *device, const void *host, int64_t bytes) {
  return toStatus([&] {
    if (bytes)
      upload(toDevicePointer(device), host, bytes);
  });
}

FuseStatus fuseCopyToHost(void *host, const void *device, int64_t bytes) {
  return toStatus([&] {
    if (bytes)
      getBoundDriver().cuMemcpyDtoH(host, toDevicePointer(device), bytes);
  });
}
