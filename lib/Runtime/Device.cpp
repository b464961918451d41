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
    info->isSimulator = Driver::get().isSimulator();
    std::snprintf(info->name, sizeof info->name, "%s",
                  context.getDeviceName().c_str());
  });
}

FuseStatus fuseAllocate(void **data, int64_t bytes) {
  return toStatus([&] {
    *data = nullptr;
    if (bytes < 0)
      throw Error(FuseInvalidArgument, "cannot allocate ", bytes, " bytes");
    if (bytes == 0)
      return;
    const Driver &driver = getBoundDriver();
    CUdeviceptr address = 0;
    try {
      driver.cuMemAlloc(&address, bytes);
    } catch (const Error &error) {
      throw error.with(" for ", bytes, " bytes");
    }
    *data = reinterpret_cast<void *>(address);
  });
}

FuseStatus fuseFree(void *data) {
  return toStatus([&] {
    if (data)
      getBoundDriver().cuMemFree(toDevicePointer(data));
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
