//===- FakeDriver.h - A driver that records and fails -----------*- C++ -*-===//
//
// Its device memory is host memory, and its kernels do nothing.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_TEST_RUNTIME_INPUTS_FAKEDRIVER_H
#define FUSE_MLIR_TEST_RUNTIME_INPUTS_FAKEDRIVER_H

#include <cuda.h>

#include <mutex>
#include <string>
#include <vector>

namespace test {

struct FakeDriver {
  FakeDriver();
  static FakeDriver &get();

  /// Gives this thread a context that nothing has been loaded into.
  static CUcontext enterNewContext();

  /// Forgets the calls so far and the planned failure.
  void clear();

  /// Everything but queries, such as "cuLaunchKernel stream 7".
  std::vector<std::string> calls;
  /// The index in `calls` of the one that is to fail.
  size_t failingCall = -1;
  /// Such as "cuInit=100": that function always returns that code. It starts as
  /// the environment variable FAKE_DRIVER_FAILURE.
  std::string failingFunction;
  /// Of the device of contexts that are new to the runtime.
  int capability = 86;
  bool acceptsCubins = true;
  bool keepsCalls = true;
  /// Modules and allocations that have not been released.
  int liveResources = 0;
  std::mutex mutex;
};

} // namespace test

#endif // FUSE_MLIR_TEST_RUNTIME_INPUTS_FAKEDRIVER_H
