//===- Array.cpp - A dense array in host memory ---------------------------===//

#include "Array.h"

#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <algorithm>
#include <cstring>

using namespace fuse::runtime;

int64_t Array::getBytes() const {
  // Zeros are left out of the product, so that no stride can overflow either.
  int64_t bytes = getElementBytes(dtype);
  for (int64_t size : sizes)
    if (size && __builtin_mul_overflow(bytes, size, &bytes))
      throw Error(FuseInvalidArgument, "an array of sizes ", toString(sizes),
                  " is too large");
  return std::ranges::count(sizes, 0) ? 0 : bytes;
}

std::vector<int64_t> Array::getStrides() const {
  std::vector<int64_t> strides(sizes.size());
  int64_t stride = 1;
  for (size_t step = 0; step < sizes.size(); ++step) {
    size_t dim = isColumnMajor ? step : sizes.size() - 1 - step;
    strides[dim] = stride;
    stride *= sizes[dim];
  }
  return strides;
}

void fuse::runtime::copyElements(std::span<const int64_t> sizes,
                                 int64_t elementBytes, std::byte *to,
                                 std::span<const int64_t> toStrides,
                                 const std::byte *from,
                                 std::span<const int64_t> fromStrides) {
  if (sizes.empty()) {
    std::memcpy(to, from, elementBytes);
    return;
  }
  for (int64_t index = 0; index < sizes[0]; ++index)
    copyElements(sizes.subspan(1), elementBytes,
                 to + index * toStrides[0] * elementBytes, toStrides.subspan(1),
                 from + index * fromStrides[0] * elementBytes,
                 fromStrides.subspan(1));
}
