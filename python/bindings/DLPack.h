//===- DLPack.h - Tensors of other libraries --------------------*- C++ -*-===//
//
// Debian's dlpack.h predates version 1, so its structs are declared here.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_PYTHON_BINDINGS_DLPACK_H
#define FUSE_PYTHON_BINDINGS_DLPACK_H

#include "fuse-mlir/Runtime/Device.h"

#include <memory>
#include <nanobind/nanobind.h>
#include <optional>

namespace fuse::python {

namespace nb = nanobind;

/// A CUstream. Null is the default stream.
using Stream = void *;

/// DLManagedTensorVersioned.
struct VersionedTensor {
  static constexpr uint64_t readOnlyFlag = 1;

  uint32_t major, minor;
  void *manager;
  void (*deleter)(VersionedTensor *);
  uint64_t flags;
  DLTensor tensor;
};

/// The tensor of a Python object, kept alive. Needs the GIL throughout.
class BorrowedTensor {
public:
  /// Finds out where `object` lies, if it speaks DLPack.
  static std::optional<BorrowedTensor> inspect(nb::handle object);

  bool isOnHost() const {
    return device.device_type == kDLCPU || device.device_type == kDLCUDAHost;
  }
  bool isOnCuda() const {
    return device.device_type == kDLCUDA ||
           device.device_type == kDLCUDAManaged;
  }
  /// The current stream of the tensor's library, if that tells.
  std::optional<Stream> getCurrentStream() const { return currentStream; }

  /// Returns the tensor, with the pending work on it ordered before `stream`.
  const DLTensor &acquire(Stream stream);
  /// Known after `acquire`.
  bool isReadOnly() const { return readOnly; }

private:
  void own(VersionedTensor *managed);
  void ownCapsule(nb::handle capsule);

  nb::handle object;
  DLDevice device = {};
  std::optional<Stream> currentStream;
  std::unique_ptr<void, void (*)(void *)> owner = {nullptr, nullptr};
  const DLTensor *tensor = nullptr;
  bool readOnly = false;
};

/// The capsule that `__dlpack__` returns, which holds `owner` until released.
nb::object createCapsule(const DLTensor &tensor, std::shared_ptr<void> owner,
                         bool isVersioned);

} // namespace fuse::python

#endif // FUSE_PYTHON_BINDINGS_DLPACK_H
