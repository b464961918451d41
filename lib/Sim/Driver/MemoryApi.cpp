//===- MemoryApi.cpp - Allocating, copying and filling memory -------------===//

#include "Driver/Context.h"

using namespace fuse::sim;

using Kind = DeviceMemory::Kind;

static CUdeviceptr allocate(Context &context, size_t size, Kind kind) {
  if (size == 0)
    fail(CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
  return context.memory.allocate(size, kind).base;
}

static void release(Context &context, CUdeviceptr address) {
  if (!address)
    return;
  const DeviceMemory::Allocation *allocation = context.memory.find(address);
  if (!allocation || allocation->region.base != address ||
      (allocation->kind != Kind::Device && allocation->kind != Kind::Host))
    fail(CUDA_ERROR_INVALID_VALUE, "cannot free ", Hex{address},
         ", which is not the start of a live allocation");
  context.memory.free(address);
}

static Location locateDevice(Context &context, CUdeviceptr address,
                             size_t size) {
  const DeviceMemory::Allocation *allocation = context.memory.find(address);
  if (!allocation || !allocation->region.contains(address, size))
    fail(CUDA_ERROR_INVALID_VALUE, "cannot access ", size, " bytes at ",
         Hex{address}, ": ", context.memory.explainMiss(address));
  return allocation->region.at(address);
}

static Location locateHost(const void *pointer) {
  auto address = reinterpret_cast<uint64_t>(pointer);
  if (!pointer || address >= firstDeviceAddress)
    fail(CUDA_ERROR_INVALID_VALUE, Hex{address}, " is not a host pointer");
  auto *bytes = reinterpret_cast<std::byte *>(address);
  return {bytes, bytes};
}

namespace {

/// One end of a copy.
struct End {
  enum Side { Host, Device, Either };

  End(const void *pointer)
      : address(reinterpret_cast<uint64_t>(pointer)), side(Host) {}
  End(CUdeviceptr address, Side side = Device) : address(address), side(side) {}

  Location locate(Context &context, size_t size) const {
    if (side == Device || (side == Either && address >= firstDeviceAddress))
      return locateDevice(context, address, size);
    return locateHost(reinterpret_cast<const void *>(address));
  }

  uint64_t address;
  Side side;
};

} // namespace

static CUresult copy(End to, End from, size_t size, CUstream stream = nullptr) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    if (size)
      to.locate(context, size).copyFrom(from.locate(context, size), size);
  });
}

template <typename T>
static CUresult fill(CUdeviceptr address, T value, size_t count,
                     CUstream stream = nullptr) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    if (address % sizeof(T) || count > SIZE_MAX / sizeof(T))
      fail(CUDA_ERROR_INVALID_VALUE, "cannot fill ", count, " elements of ",
           sizeof(T), " bytes at ", Hex{address});
    if (count == 0)
      return;
    Location start = locateDevice(context, address, count * sizeof(T));
    for (size_t i = 0; i < count; ++i)
      (start + i * sizeof(T)).assign(&value, sizeof(T));
  });
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    CUdeviceptr &result = output(address);
    result = size ? allocate(context, size, Kind::Device) : 0;
  });
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  return withContext([&](Context &context) {
    CUdeviceptr &result = output(address);
    result = allocate(context, size, Kind::Device);
  });
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned) {
  return withContext([&](Context &context) {
    CUdeviceptr &result = output(address);
    result = allocate(context, size, Kind::Host);
  });
}

CUresult cuMemAllocHost(void **pointer, size_t size) {
  return withContext([&](Context &context) {
    void *&result = output(pointer);
    result = reinterpret_cast<void *>(allocate(context, size, Kind::Host));
  });
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned) {
  return cuMemAllocHost(pointer, size);
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer,
                                   unsigned) {
  return withContext([&](Context &context) {
    auto same = reinterpret_cast<CUdeviceptr>(pointer);
    locateDevice(context, same, 1);
    output(address) = same;
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return withContext([&](Context &context) {
    context.checkStream(stream);
    release(context, address);
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return cuMemFreeAsync(address, nullptr);
}

CUresult cuMemFreeHost(void *pointer) {
  return cuMemFree(reinterpret_cast<CUdeviceptr>(pointer));
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  return withContext([&](Context &context) {
    output(free) = context.memory.freeBytes();
    output(total) = context.memory.totalBytes();
  });
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return cuMemcpyAsync(to, from, size, nullptr);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                       CUstream stream) {
  return copy({to, End::Either}, {from, End::Either}, size, stream);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t size) {
  return copy(to, from, size);
}
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream);
}
CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t size) {
  return copy(to, from, size);
}
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t size) {
  return copy(to, from, size);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  return copy(to, from, size, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
  return fill(to, value, count);
}
CUresult cuMemsetD16(CUdeviceptr to, unsigned short value, size_t count) {
  return fill(to, value, count);
}
CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
  return fill(to, value, count);
}
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count,
                         CUstream stream) {
  return fill(to, value, count, stream);
}
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count,
                          CUstream stream) {
  return fill(to, value, count, stream);
}
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count,
                          CUstream stream) {
  return fill(to, value, count, stream);
}
