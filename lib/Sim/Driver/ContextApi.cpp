//===- ContextApi.cpp - Making contexts and choosing the current one ------===//

#include "Driver/Context.h"

using namespace fuse::sim;

static CUcontext createContext(Driver &driver) {
  return reinterpret_cast<CUcontext>(
      &driver.contexts.emplace_back(Options::fromEnvironment()));
}

static void destroyContext(Driver &driver, CUcontext handle) {
  driver.contexts.erase(findHandle(driver.contexts, handle, "context",
                                   CUDA_ERROR_INVALID_CONTEXT));
  std::erase(Driver::contextStack(), handle);
}

/// The handle outlives a reset, but the context's contents do not.
static void resetPrimary(Driver &driver) {
  Context *context = &driver.findContext(driver.primary);
  Options options = Options::fromEnvironment();
  std::destroy_at(context);
  std::construct_at(context, std::move(options));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return withDriver([&](Driver &driver) {
    requireDevice(device);
    if (!driver.primary)
      driver.primary = createContext(driver);
    output(context) = driver.primary;
    ++driver.primaryUsers;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return withDriver([&](Driver &driver) {
    requireDevice(device);
    if (driver.primaryUsers == 0)
      fail(CUDA_ERROR_INVALID_CONTEXT, "the primary context is not retained");
    if (--driver.primaryUsers == 0)
      destroyContext(driver, std::exchange(driver.primary, nullptr));
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return withDriver([&](Driver &driver) {
    requireDevice(device);
    if (driver.primary)
      resetPrimary(driver);
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags,
                                    int *isActive) {
  return withDriver([&](Driver &driver) {
    requireDevice(device);
    output(flags) = 0;
    output(isActive) = driver.primary != nullptr;
  });
}

/// What cuCtxCreate meant before CUDA 13.
extern "C" CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags,
                                   CUdevice device) {
  return cuCtxCreate(context, nullptr, flags, device);
}

CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *, unsigned,
                     CUdevice device) {
  return withDriver([&](Driver &driver) {
    requireDevice(device);
    CUcontext &result = output(context);
    result = Driver::contextStack().emplace_back(createContext(driver));
  });
}

CUresult cuCtxDestroy(CUcontext context) {
  return withDriver([&](Driver &driver) {
    if (context == driver.primary)
      fail(CUDA_ERROR_INVALID_CONTEXT,
           "the primary context must be released, not destroyed");
    destroyContext(driver, context);
  });
}

CUresult cuCtxPushCurrent(CUcontext context) {
  return withDriver([&](Driver &driver) {
    driver.findContext(context);
    Driver::contextStack().push_back(context);
  });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  return withDriver([&](Driver &) {
    std::vector<CUcontext> &stack = Driver::contextStack();
    if (stack.empty())
      fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
    if (context)
      *context = stack.back();
    stack.pop_back();
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return withDriver([&](Driver &driver) {
    std::vector<CUcontext> &stack = Driver::contextStack();
    if (context)
      driver.findContext(context);
    if (!stack.empty())
      stack.pop_back();
    if (context)
      stack.push_back(context);
  });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return withDriver([&](Driver &) {
    const std::vector<CUcontext> &stack = Driver::contextStack();
    output(context) = stack.empty() ? nullptr : stack.back();
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  return withDriver([&](Driver &driver) {
    output(id) =
        (context ? driver.findContext(context) : driver.currentContext()).id;
  });
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return withDriver([&](Driver &driver) {
    driver.currentContext();
    output(device) = 0;
  });
}

CUresult cuCtxSynchronize() {
  return withContext([](Context &) {});
}
