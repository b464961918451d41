//===- Context.cpp - Contexts, and the frame of every entry point ---------===//

#include "Driver/Context.h"

#include <cstdio>
#include <unistd.h>

namespace fuse::sim {

uint64_t deviceMemoryBytes() {
  return uint64_t(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

static unsigned long long nextContextId() {
  static unsigned long long last = 0;
  return ++last;
}

Context::Context(Options environment)
    : id(nextContextId()), options(std::move(environment)),
      memory(options.check, deviceMemoryBytes() / (options.check ? 2 : 1)) {}

void Context::checkStream(CUstream stream) {
  if (stream && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD)
    findHandle(streams, stream, "stream");
}

Kernel &Context::findKernel(CUfunction function) {
  for (Module &module : modules)
    for (auto &[name, kernel] : module.allKernels())
      if (reinterpret_cast<CUfunction>(&kernel) == function)
        return kernel;
  fail(CUDA_ERROR_INVALID_HANDLE,
       "the function does not exist, or belongs to another context");
}

Driver &Driver::get() {
  // Never destroyed: programs release their contexts from static destructors.
  static Driver &driver = *new Driver;
  return driver;
}

void Driver::requireInitialized() const {
  if (!isInitialized)
    fail(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called");
}

std::vector<CUcontext> &Driver::contextStack() {
  // Thread-local objects die before static destructors run, so the stacks live
  // in a table that is never destroyed. Serial numbers are never reused.
  static auto &stacks = *new std::map<uint64_t, std::vector<CUcontext>>;
  static uint64_t lastSerial = 0;
  thread_local const uint64_t serial = ++lastSerial;
  return stacks[serial];
}

Context &Driver::findContext(CUcontext handle) {
  return *findHandle(contexts, handle, "context", CUDA_ERROR_INVALID_CONTEXT);
}

Context &Driver::currentContext() {
  if (contextStack().empty())
    fail(CUDA_ERROR_INVALID_CONTEXT, "this thread has no current context");
  return findContext(contextStack().back());
}

void requireDevice(CUdevice device) {
  if (device != 0)
    fail(CUDA_ERROR_INVALID_DEVICE, "there is no device ", device);
}

CUresult reportFailure() {
  auto report = [](CUresult code, const char *message) {
    if (*message)
      std::fprintf(stderr, "fuse-sim: error: %s\n", message);
    return code;
  };
  try {
    throw;
  } catch (const Error &error) {
    return report(error.code, error.what());
  } catch (const std::bad_alloc &) {
    return report(CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception &error) {
    return report(CUDA_ERROR_UNKNOWN, error.what());
  }
}

} // namespace fuse::sim
