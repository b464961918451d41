//===- Context.h - Contexts, and the frame of every entry point -----------===//
//
// All work is done by the time its call returns, so streams and events are only
// handles. One lock serialises the whole API.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_DRIVER_CONTEXT_H
#define FUSE_SIM_DRIVER_CONTEXT_H

#include "Load/Module.h"
#include "Support/Error.h"
#include "Support/Options.h"

#include <chrono>
#include <list>
#include <mutex>

namespace fuse::sim {

struct Stream {
  unsigned flags;
};

struct RecordedEvent {
  std::optional<std::chrono::steady_clock::time_point> time;
};

/// Finds the object that an opaque \p handle points to, or throws.
template <typename T>
typename std::list<T>::iterator
findHandle(std::list<T> &objects, const void *handle, std::string_view what,
           CUresult code = CUDA_ERROR_INVALID_HANDLE) {
  for (auto object = objects.begin(); object != objects.end(); ++object)
    if (&*object == handle)
      return object;
  fail(code, "the ", what, " does not exist, or belongs to another context");
}

struct Context {
  explicit Context(Options environment);

  /// Throws unless \p stream is one of this context's or a default stream.
  void checkStream(CUstream stream);
  Kernel &findKernel(CUfunction function);

  unsigned long long id;
  /// The environment as it was when the context was made.
  Options options;
  DeviceMemory memory;
  std::list<Module> modules;
  std::list<Stream> streams;
  std::list<RecordedEvent> events;
  /// As on hardware, a faulty kernel fails all later calls in its context.
  CUresult stickyError = CUDA_SUCCESS;
};

struct Driver {
  static Driver &get();

  /// Throws before cuInit.
  void requireInitialized() const;
  /// The calling thread's stack of contexts.
  static std::vector<CUcontext> &contextStack();
  Context &findContext(CUcontext handle);
  Context &currentContext();

  std::recursive_mutex mutex;
  bool isInitialized = false;
  std::list<Context> contexts;
  /// Null while the primary context is inactive.
  CUcontext primary = nullptr;
  unsigned primaryUsers = 0;
};

uint64_t deviceMemoryBytes();
void requireDevice(CUdevice device);

/// Prints the exception in flight, if it has a message, and returns its code.
CUresult reportFailure();

/// The place that an output parameter points to.
template <typename T>
T &output(T *pointer) {
  if (!pointer)
    fail(CUDA_ERROR_INVALID_VALUE, "a required pointer is null");
  return *pointer;
}

/// Runs the body of an entry point that works before cuInit.
template <typename Body>
CUresult guarded(Body body) {
  try {
    std::lock_guard lock(Driver::get().mutex);
    body();
    return CUDA_SUCCESS;
  } catch (...) {
    return reportFailure();
  }
}

/// Runs the body of an entry point that needs no context.
template <typename Body>
CUresult withDriver(Body body) {
  return guarded([&] {
    Driver::get().requireInitialized();
    body(Driver::get());
  });
}

/// Runs the body of an entry point in the current context.
template <typename Body>
CUresult withContext(Body body) {
  return withDriver([&](Driver &driver) {
    Context &context = driver.currentContext();
    if (context.stickyError)
      fail(context.stickyError);
    body(context);
  });
}

} // namespace fuse::sim

#endif // FUSE_SIM_DRIVER_CONTEXT_H
