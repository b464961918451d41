//===- DeviceArray.h - Device memory that Python owns -----------*- C++ -*-===//
//
// An array belongs to the stream that used it last. It is allocated and freed
// in the order of streams, so neither waits for the device.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_PYTHON_BINDINGS_DEVICEARRAY_H
#define FUSE_PYTHON_BINDINGS_DEVICEARRAY_H

#include "DLPack.h"

#include <span>
#include <vector>

namespace fuse::python {

/// Dense and row-major. Only the destructor may run without the GIL.
class DeviceArray : public std::enable_shared_from_this<DeviceArray> {
public:
  DeviceArray(DLDataType dtype, std::span<const int64_t> sizes, Stream stream);
  DeviceArray(const DeviceArray &) = delete;
  ~DeviceArray();

  const DLTensor &getTensor() const { return tensor; }
  std::span<const int64_t> getSizes() const {
    return {tensor.shape, size_t(tensor.ndim)};
  }
  Stream getStream() const { return stream; }

  /// Makes `next` wait for the work on this array, and gives the array to it.
  void moveTo(Stream next);

  /// A capsule for a consumer that works on `consumer`, if it says.
  nb::object lend(std::optional<Stream> consumer, bool isVersioned);

  /// Both wait for the copy, without the GIL.
  void upload(const void *host);
  void download(void *host);

private:
  std::vector<int64_t> sizesAndStrides;
  DLTensor tensor = {};
  int64_t bytes;
  void *context = nullptr;
  Stream stream;
  /// Those that may still use the memory when a consumer lets go of it.
  std::vector<Stream> consumers;
};

} // namespace fuse::python

#endif // FUSE_PYTHON_BINDINGS_DEVICEARRAY_H
