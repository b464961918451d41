//===- Context.h - What is loaded in one CUDA context -----------*- C++ -*-===//
//
// Libraries, modules and constants are known by their host address, so they
// have to be forgotten before that address can be reused. That happens in a
// library's destructor, where the driver may already have shut down and other
// contexts may be gone. Forgetting therefore never calls the driver: it only
// retires the resources, and the next init or destroy in their context releases
// them.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_LIB_RUNTIME_CONTEXT_H
#define FUSE_MLIR_LIB_RUNTIME_CONTEXT_H

#include "Module.h"

#include "fuse-mlir/Runtime/Abi.h"

#include <functional>
#include <shared_mutex>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace fuse::runtime {

/// Thread-safe. Except for `forget`, members need the context to be current.
class Context {
public:
  /// The calling thread's context. If it has none, binds that of device 0.
  static Context &getCurrent();
  /// Makes the primary context of a device current.
  static void bindPrimary(int ordinal);
  static void forEach(const std::function<void(Context &)> &visit);

  Context();

  int getDeviceOrdinal() const { return device; }
  const std::string &getDeviceName() const { return deviceName; }
  bool isSimulator() const { return deviceName.starts_with("fuse simulator"); }
  /// Such as 90 for sm_90.
  int getCapability() const { return capability; }
  /// Such as "NVIDIA H100 (sm_90)".
  std::string describeDevice() const;

  void load(const FuseLibrary &library);
  void unload(const FuseLibrary &library);

  Kernel &getKernel(const void *image, std::string_view name);
  CUdeviceptr getConstant(FuseConstant constant);

  void forget(const FuseLibrary &library);
  void forgetModule(const void *image);

private:
  /// What to do about a failure to load `library`, if that is known.
  std::string advise(const FuseLibrary &library, const Error &error) const;

  // These need the lock to be held exclusively.
  Module &loadModule(const void *image);
  CUdeviceptr loadConstant(FuseConstant constant);
  void retireModule(const void *image);
  void releaseRetired();

  CUdevice device = 0;
  std::string deviceName;
  int capability = 0;

  std::shared_mutex mutex;
  std::unordered_set<const FuseLibrary *> libraries;
  std::unordered_map<const void *, Module> modules;
  /// By address and size: a linker may let one constant start another.
  std::map<std::pair<const void *, int64_t>, CUdeviceptr> constants;
  std::vector<CUmodule> retiredModules;
  std::vector<CUdeviceptr> retiredConstants;
};

/// The driver, with a context current on this thread.
inline const Driver &getBoundDriver() {
  Context::getCurrent();
  return Driver::get();
}

/// Returns once the data is on the device, and so visible to every stream.
void upload(CUdeviceptr device, const void *host, size_t bytes);

} // namespace fuse::runtime

#endif // FUSE_MLIR_LIB_RUNTIME_CONTEXT_H
