//===- Driver.h - The CUDA driver API, through dlopen -----------*- C++ -*-===//
//
// The simulator is just another library with this API, so nothing above this
// file depends on which of the two is loaded.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_LIB_RUNTIME_DRIVER_H
#define FUSE_MLIR_LIB_RUNTIME_DRIVER_H

#include "fuse-mlir/Runtime/Error.h"

#include <cuda.h>
#include <string>

namespace fuse::runtime {

class Driver;

/// A call to the driver failed.
struct DriverError : Error {
  DriverError(CUresult result, const std::string &message)
      : Error(FuseDriverError, message), result(result) {}

  CUresult result;
};

/// A function of the driver, which an old driver may lack.
class DriverSymbol {
public:
  DriverSymbol(const Driver &driver, const char *name);

  explicit operator bool() const { return address; }

protected:
  void *getAddress() const;
  [[noreturn]] void fail(CUresult result) const;

private:
  const Driver &driver;
  const char *name;
  void *address;
};

template <typename Signature>
class DriverFunction;

template <typename... Arguments>
class DriverFunction<CUresult(Arguments...)> : public DriverSymbol {
public:
  using DriverSymbol::DriverSymbol;

  /// Throws on failure.
  void operator()(Arguments... arguments) const {
    if (CUresult result = attempt(arguments...))
      fail(result);
  }

  [[nodiscard]] CUresult attempt(Arguments... arguments) const {
    return reinterpret_cast<CUresult (*)(Arguments...)>(getAddress())(
        arguments...);
  }
};

/// A loaded driver that has at least one device. It is never unloaded.
class Driver {
public:
  /// The process's driver, which the first call loads. See fuseSelectDriver.
  static const Driver &get();
  static void select(const std::string &choice);

  Driver(const Driver &) = delete;
  Driver &operator=(const Driver &) = delete;

  /// Such as "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
  std::string describe(CUresult result) const;
  /// The newest CUDA that it supports, such as 12040 for 12.4.
  int getVersion() const { return version; }

private:
  friend class DriverSymbol;
  explicit Driver(std::string path);
  static const Driver *load(const std::string &choice);

  std::string path;
  void *library;
  int version = 0;

public:
// cuda.h renames many functions to their current version, so the name has to
// be expanded before it is quoted.
#define FUSE_QUOTE(name) #name
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a declared name.
#define FUSE_DRIVER_FUNCTION(name)                                             \
  DriverFunction<decltype(::name)> name { *this, FUSE_QUOTE(name) }
  // NOLINTEND(bugprone-macro-parentheses)

  // NOLINTBEGIN(readability-identifier-naming)
  FUSE_DRIVER_FUNCTION(cuInit);
  FUSE_DRIVER_FUNCTION(cuDriverGetVersion);
  FUSE_DRIVER_FUNCTION(cuGetErrorName);
  FUSE_DRIVER_FUNCTION(cuGetErrorString);
  FUSE_DRIVER_FUNCTION(cuDeviceGet);
  FUSE_DRIVER_FUNCTION(cuDeviceGetAttribute);
  FUSE_DRIVER_FUNCTION(cuDeviceGetName);
  FUSE_DRIVER_FUNCTION(cuDevicePrimaryCtxRetain);
  FUSE_DRIVER_FUNCTION(cuCtxGetCurrent);
  FUSE_DRIVER_FUNCTION(cuCtxSetCurrent);
  FUSE_DRIVER_FUNCTION(cuCtxGetDevice);
  FUSE_DRIVER_FUNCTION(cuCtxGetId);
  FUSE_DRIVER_FUNCTION(cuCtxSynchronize);
  FUSE_DRIVER_FUNCTION(cuModuleLoadData);
  FUSE_DRIVER_FUNCTION(cuModuleUnload);
  FUSE_DRIVER_FUNCTION(cuModuleGetFunction);
  FUSE_DRIVER_FUNCTION(cuFuncSetAttribute);
  FUSE_DRIVER_FUNCTION(cuLaunchKernel);
  FUSE_DRIVER_FUNCTION(cuTensorMapEncodeTiled);
  FUSE_DRIVER_FUNCTION(cuMemAlloc);
  FUSE_DRIVER_FUNCTION(cuMemAllocAsync);
  FUSE_DRIVER_FUNCTION(cuMemAllocManaged);
  FUSE_DRIVER_FUNCTION(cuMemFree);
  FUSE_DRIVER_FUNCTION(cuMemFreeAsync);
  FUSE_DRIVER_FUNCTION(cuMemcpyHtoD);
  FUSE_DRIVER_FUNCTION(cuMemcpyDtoH);
  FUSE_DRIVER_FUNCTION(cuMemcpyDtoHAsync);
  FUSE_DRIVER_FUNCTION(cuMemcpyAsync);
  FUSE_DRIVER_FUNCTION(cuMemsetD8Async);
  FUSE_DRIVER_FUNCTION(cuMemsetD16Async);
  FUSE_DRIVER_FUNCTION(cuMemsetD32Async);
  FUSE_DRIVER_FUNCTION(cuStreamCreate);
  FUSE_DRIVER_FUNCTION(cuStreamDestroy);
  FUSE_DRIVER_FUNCTION(cuStreamSynchronize);
  FUSE_DRIVER_FUNCTION(cuStreamWaitEvent);
  FUSE_DRIVER_FUNCTION(cuEventCreate);
  FUSE_DRIVER_FUNCTION(cuEventDestroy);
  FUSE_DRIVER_FUNCTION(cuEventRecord);
  FUSE_DRIVER_FUNCTION(cuEventSynchronize);
  // NOLINTEND(readability-identifier-naming)

#undef FUSE_DRIVER_FUNCTION
#undef FUSE_QUOTE
};

inline CUdeviceptr toDevicePointer(const void *address) {
  return reinterpret_cast<CUdeviceptr>(address);
}

} // namespace fuse::runtime

#endif // FUSE_MLIR_LIB_RUNTIME_DRIVER_H
