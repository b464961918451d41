//===- DeviceApi.cpp - Initialisation and device queries ------------------===//

#include "Driver/Context.h"

#include <cstdio>
#include <dlfcn.h>

using namespace fuse::sim;

static std::optional<int> findLimit(const Chip &chip,
                                    CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return chip.version / 10;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return chip.version % 10;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return chip.multiprocessors;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
    return warpSize;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    return Chip::maxThreadsPerBlock;
  case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR:
    return chip.maxThreadsPerMultiprocessor;
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z:
    return Chip::maxBlock[attribute - CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X];
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z:
    return Chip::maxGrid[attribute - CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X];
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK:
    return Chip::defaultSharedBytes;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return chip.maxSharedBytes;
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR:
    return chip.maxSharedBytes + Chip::reservedSharedBytes;
  case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
    return Chip::reservedSharedBytes;
  case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY:
    return Chip::maxConstantBytes;
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
  case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR:
    return Chip::registersPerBlock;
  case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
  case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
  case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
  case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    return 1;
  case CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED:
    return chip.version >= 90;
  default:
    return std::nullopt;
  }
}

CUresult cuInit(unsigned flags) {
  return guarded([&] {
    if (flags)
      fail(CUDA_ERROR_INVALID_VALUE, "the flags of cuInit must be 0");
    // A malformed variable should fail the first call.
    Options::fromEnvironment();
    Driver::get().isInitialized = true;
  });
}

CUresult cuDriverGetVersion(int *version) {
  return guarded([&] { output(version) = CUDA_VERSION; });
}

/// Only the newest form of each function is exported, but for cuCtxCreate.
static void *findEntryPoint(std::string_view name, int version) {
  static void *const library = [] {
    Dl_info self;
    dladdr(reinterpret_cast<void *>(&findLimit), &self);
    return dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }();
  auto find = [&](std::string_view suffix) {
    return dlsym(library, concat(name, suffix).c_str());
  };
  if (name == "cuCtxCreate")
    return find(version < 11040 ? "_v2" : version < 12050 ? "_v3" : "_v4");
  if (!name.starts_with("cu") ||
      (name == "cuGetProcAddress" && version < 12000))
    return nullptr;
  void *revised = find("_v2");
  return revised ? revised : find("");
}

CUresult cuGetProcAddress(const char *name, void **function, int version,
                          cuuint64_t, CUdriverProcAddressQueryResult *status) {
  return guarded([&] {
    output(function) = findEntryPoint(&output(name), version);
    if (status)
      *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS
                          : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  });
}

CUresult cuDeviceGetCount(int *count) {
  return withDriver([&](Driver &) { output(count) = 1; });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return withDriver([&](Driver &) {
    requireDevice(ordinal);
    output(device) = ordinal;
  });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  return withDriver([&](Driver &) {
    requireDevice(device);
    const Chip *chip = Options::fromEnvironment().chip;
    std::string text =
        concat("fuse simulator (", chip ? chip->name : "any chip", ")");
    std::snprintf(&output(name), std::max(length, 0), "%s", text.c_str());
  });
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  return withDriver([&](Driver &) {
    requireDevice(device);
    output(bytes) = deviceMemoryBytes();
  });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  return withDriver([&](Driver &) {
    requireDevice(device);
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
      fail(CUDA_ERROR_INVALID_VALUE, "there is no device attribute ",
           int(attribute));
    // The rest are features that are absent, and clock rates.
    output(value) =
        findLimit(Options::fromEnvironment().deviceChip(), attribute)
            .value_or(0);
  });
}
