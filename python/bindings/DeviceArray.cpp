//===- DeviceArray.cpp - Device memory that Python owns -------------------===//

#include "DeviceArray.h"

#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <algorithm>

using namespace fuse::python;
using namespace fuse::runtime;

namespace {
/// The garbage collector may run on any thread, in any context.
class ContextScope {
public:
  explicit ContextScope(void *context)
      : other(context), status(fuseExchangeContext(&other)) {}
  ContextScope(const ContextScope &) = delete;
  ~ContextScope() {
    if (status == FuseSuccess)
      fuseExchangeContext(&other);
  }
  FuseStatus getStatus() const { return status; }

private:
  void *other;
  FuseStatus status;
};
} // namespace

DeviceArray::DeviceArray(DLDataType dtype, std::span<const int64_t> sizes,
                         Stream stream)
    : sizesAndStrides(2 * sizes.size()), bytes(getElementBytes(dtype)),
      stream(stream) {
  int rank = sizes.size();
  for (int dim = rank - 1; dim >= 0; --dim) {
    sizesAndStrides[dim] = sizes[dim];
    sizesAndStrides[rank + dim] = bytes / getElementBytes(dtype);
    if (__builtin_mul_overflow(bytes, sizes[dim], &bytes))
      throw Error(FuseInvalidArgument, "an array with sizes ", toString(sizes),
                  " is too large");
  }
  FuseDeviceInfo info;
  check(fuseGetDeviceInfo(&info));
  check(fuseGetContext(&context));
  tensor = {nullptr,
            info.device,
            rank,
            dtype,
            sizesAndStrides.data(),
            sizesAndStrides.data() + rank,
            0};
  check(fuseAllocateAsync(&tensor.data, bytes, stream));
}

DeviceArray::~DeviceArray() {
  ContextScope scope(context);
  // Memory that may be in use is better lost than reused.
  if (scope.getStatus() == FuseSuccess &&
      std::ranges::all_of(consumers, [&](Stream consumer) {
        return consumer == stream ||
               fuseWaitForStream(stream, consumer) == FuseSuccess;
      }))
    fuseFreeAsync(tensor.data, stream);
}

void DeviceArray::moveTo(Stream next) {
  if (next != stream)
    check(fuseWaitForStream(next, stream));
  stream = next;
}

nb::object DeviceArray::lend(std::optional<Stream> consumer, bool isVersioned) {
  if (consumer && *consumer != stream) {
    ContextScope scope(context);
    check(scope.getStatus());
    check(fuseWaitForStream(*consumer, stream));
  }
  if (consumer && std::ranges::count(consumers, *consumer) == 0)
    consumers.push_back(*consumer);
  return createCapsule(tensor, shared_from_this(), isVersioned);
}

void DeviceArray::upload(const void *host) {
  moveTo(nullptr);
  nb::gil_scoped_release unlocked;
  check(fuseCopyToDevice(tensor.data, host, bytes));
}

void DeviceArray::download(void *host) {
  ContextScope scope(context);
  check(scope.getStatus());
  if (stream)
    check(fuseWaitForStream(nullptr, stream));
  nb::gil_scoped_release unlocked;
  check(fuseCopyToHost(host, tensor.data, bytes));
}
