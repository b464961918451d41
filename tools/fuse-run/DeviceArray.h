//===- DeviceArray.h - An array in device memory ----------------*- C++ -*-===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_DEVICEARRAY_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_DEVICEARRAY_H

#include "Array.h"

#include "fuse-mlir/Runtime/Device.h"

#include <memory>

namespace fuse::runtime {

/// Exactly the bytes asked for, so that the simulator sees any overrun.
class DeviceMemory {
public:
  explicit DeviceMemory(int64_t bytes = 0);

  std::byte *get() const { return static_cast<std::byte *>(data.get()); }
  int64_t getBytes() const { return bytes; }

private:
  std::unique_ptr<void, decltype(&fuseFree)> data{nullptr, fuseFree};
  int64_t bytes;
};

/// An array laid out as an entry point declares. Strides that it leaves open
/// follow the host array's order, without padding.
class DeviceArray {
public:
  /// Takes only the shape of `array`.
  DeviceArray(const FuseValueType &type, const Array &array);

  /// Valid as long as this object.
  DLTensor getTensor(DLDevice device);

  void upload(const Array &array);
  Array download() const;

private:
  bool isLaidOutLike(const Array &array) const;

  DLDataType dtype;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;
  int64_t firstByte = 0;
  DeviceMemory memory;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_DEVICEARRAY_H
