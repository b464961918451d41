//===- PointerApi.cpp - Questions about pointers --------------------------===//
//
// Programs ask these to tell device memory from host memory, so a pointer that
// is unknown gets an error code but no message.
//
//===----------------------------------------------------------------------===//

#include "Driver/Context.h"

using namespace fuse::sim;

namespace {

/// What is known about an address. All of it is zero for an unknown one.
struct Pointee {
  Context *context = nullptr;
  Region region;
  bool isHost = false;
};

} // namespace

static Pointee findPointee(Driver &driver, CUdeviceptr address) {
  for (Context &context : driver.contexts)
    if (const DeviceMemory::Allocation *allocation =
            context.memory.find(address))
      return {&context, allocation->region,
              allocation->kind == DeviceMemory::Kind::Host};
  return {};
}

static void answer(void *data, CUpointer_attribute attribute,
                   const Pointee &pointee, CUdeviceptr address) {
  auto write = [&]<typename T>(T value) {
    output(static_cast<T *>(data)) = value;
  };
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT:
    return write(reinterpret_cast<CUcontext>(pointee.context));
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
    return write(!pointee.context ? 0u
                 : pointee.isHost ? unsigned(CU_MEMORYTYPE_HOST)
                                  : unsigned(CU_MEMORYTYPE_DEVICE));
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
    return write(pointee.context ? address : 0);
  case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    return write(reinterpret_cast<void *>(pointee.isHost ? address : 0));
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    return write(0);
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    return write(CUdeviceptr(pointee.region.base));
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    return write(size_t(pointee.region.size));
  default:
    fail(CUDA_ERROR_NOT_SUPPORTED, "pointer attribute ", int(attribute),
         " is not simulated");
  }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute,
                               CUdeviceptr address) {
  return withDriver([&](Driver &driver) {
    Pointee pointee = findPointee(driver, address);
    if (!pointee.context)
      fail(CUDA_ERROR_INVALID_VALUE);
    answer(data, attribute, pointee, address);
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes,
                                void **data, CUdeviceptr address) {
  return withDriver([&](Driver &driver) {
    Pointee pointee = findPointee(driver, address);
    for (unsigned i = 0; i < count; ++i)
      answer((&output(data))[i], (&output(attributes))[i], pointee, address);
  });
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *size,
                              CUdeviceptr address) {
  return withDriver([&](Driver &driver) {
    Pointee pointee = findPointee(driver, address);
    if (!pointee.context)
      fail(CUDA_ERROR_NOT_FOUND);
    if (base)
      *base = pointee.region.base;
    if (size)
      *size = pointee.region.size;
  });
}
