//===- Module.h - Kernels loaded into a context -----------------*- C++ -*-===//

#ifndef FUSE_MLIR_LIB_RUNTIME_MODULE_H
#define FUSE_MLIR_LIB_RUNTIME_MODULE_H

#include "Driver.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace fuse::runtime {

class Kernel {
public:
  using Extent = std::array<int64_t, 3>;

  Kernel(CUmodule module, std::string name);

  void launch(Extent grid, Extent block, int32_t sharedBytes, CUstream stream,
              void **parameters, void **extra);

private:
  void allowSharedBytes(int32_t bytes);

  std::string name;
  CUfunction function = nullptr;
  /// Dynamic shared memory that launches may use so far. It only grows, since
  /// another thread may be about to launch with the old amount.
  std::atomic<int32_t> sharedLimit = 0;
  std::mutex sharedLimitMutex;
};

/// Has no destructor that unloads, because that needs its context current.
class Module {
public:
  /// Loads a FuseModule, or a bare cubin, fatbin or PTX text from upstream
  /// MLIR.
  explicit Module(const void *image);

  CUmodule getHandle() const { return handle; }

  /// Null until getKernel has been asked for it.
  Kernel *findKernel(std::string_view name);
  Kernel &getKernel(std::string_view name);

private:
  CUmodule handle = nullptr;
  std::map<std::string, Kernel, std::less<>> kernels;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_LIB_RUNTIME_MODULE_H
