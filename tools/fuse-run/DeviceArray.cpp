//===- DeviceArray.cpp - An array in device memory ------------------------===//

#include "DeviceArray.h"

#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <algorithm>
#include <cstdlib>

using namespace fuse::runtime;

DeviceMemory::DeviceMemory(int64_t bytes) : bytes(bytes) {
  void *address = nullptr;
  check(fuseAllocate(&address, bytes));
  data.reset(address);
}

/// Each open stride steps over all that the strides before it span.
static std::vector<int64_t> chooseStrides(const FuseValueType &type,
                                          const Array &array) {
  if (!type.strides)
    return Array{array.dtype, array.sizes, /*isColumnMajor=*/false, {}}
        .getStrides();

  std::vector<int64_t> strides(type.strides, type.strides + type.rank);
  int64_t span = 1;
  auto widen = [&](int dim) {
    span += std::abs(strides[dim]) * std::max<int64_t>(array.sizes[dim] - 1, 0);
  };
  for (int dim = 0; dim < type.rank; ++dim)
    if (strides[dim] != FUSE_DYNAMIC)
      widen(dim);
  for (int step = 0; step < type.rank; ++step) {
    int dim = array.isColumnMajor ? step : type.rank - 1 - step;
    if (strides[dim] == FUSE_DYNAMIC) {
      strides[dim] = span;
      widen(dim);
    }
  }
  return strides;
}

DeviceArray::DeviceArray(const FuseValueType &type, const Array &array)
    : dtype(array.dtype), sizes(array.sizes) {
  bool isEmpty = array.getBytes() == 0;
  strides = chooseStrides(type, array);
  if (isEmpty)
    return;

  int64_t below = 0, above = 1;
  for (int dim = 0; dim < type.rank; ++dim)
    (strides[dim] < 0 ? below : above) +=
        std::abs(strides[dim]) * (sizes[dim] - 1);
  int64_t first = type.offset == FUSE_DYNAMIC ? below : type.offset;
  if (first < below)
    throw Error(FuseInvalidArgument, "the strides of ", toString(type),
                " reach below the start of its buffer");
  firstByte = first * getElementBytes(dtype);
  memory = DeviceMemory((first + above) * getElementBytes(dtype));
}

DLTensor DeviceArray::getTensor(DLDevice device) {
  return {memory.get(), device,         int(sizes.size()),  dtype,
          sizes.data(), strides.data(), uint64_t(firstByte)};
}

bool DeviceArray::isLaidOutLike(const Array &array) const {
  return memory.getBytes() == 0 ||
         (firstByte == 0 && strides == array.getStrides());
}

void DeviceArray::upload(const Array &array) {
  if (isLaidOutLike(array))
    return check(
        fuseCopyToDevice(memory.get(), array.data.data(), memory.getBytes()));
  std::vector<std::byte> image(memory.getBytes());
  copyElements(sizes, getElementBytes(dtype), &image[firstByte], strides,
               array.data.data(), array.getStrides());
  check(fuseCopyToDevice(memory.get(), image.data(), memory.getBytes()));
}

Array DeviceArray::download() const {
  std::vector<std::byte> image(memory.getBytes());
  check(fuseCopyToHost(image.data(), memory.get(), memory.getBytes()));
  Array array{dtype, sizes, /*isColumnMajor=*/false, {}};
  if (isLaidOutLike(array)) {
    array.data = std::move(image);
    return array;
  }
  array.data.resize(array.getBytes());
  copyElements(sizes, getElementBytes(dtype), array.data.data(),
               array.getStrides(), &image[firstByte], strides);
  return array;
}
