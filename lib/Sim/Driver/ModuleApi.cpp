//===- ModuleApi.cpp - Loading modules and asking about their kernels -----===//

#include "Driver/Context.h"

#include <cstdio>
#include <fstream>
#include <iterator>
#include <span>

using namespace fuse::sim;

/// A cubin or a fat binary. Callers try one and then offer PTX, so refusing it
/// prints nothing.
static bool isBinary(std::string_view image) {
  return image.starts_with("\x7f"
                           "ELF") ||
         image.starts_with("\x50\xed\x55\xba");
}

static CUmodule load(Context &context, std::string image) {
  if (isBinary(image))
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU);
  return reinterpret_cast<CUmodule>(&context.modules.emplace_back(
      std::move(image), context.memory, context.options.chip));
}

/// Fills a JIT log, and replaces its size option with the length written.
static void writeLog(std::span<const CUjit_option> options, void **values,
                     CUjit_option bufferOption, CUjit_option sizeOption,
                     std::string_view text) {
  char *buffer = nullptr;
  void **size = nullptr;
  for (size_t i = 0; i < options.size(); ++i) {
    if (options[i] == bufferOption)
      buffer = static_cast<char *>(values[i]);
    if (options[i] == sizeOption)
      size = &values[i];
  }
  size_t capacity = size ? unsigned(reinterpret_cast<uintptr_t>(*size)) : 0;
  if (!buffer || capacity == 0)
    return;
  size_t length = text.copy(buffer, capacity - 1);
  buffer[length] = '\0';
  *size = reinterpret_cast<void *>(length);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  return withContext([&](Context &context) {
    std::span<const CUjit_option> given;
    if (options && values)
      given = {options, count};
    auto logErrors = [&](std::string_view text) {
      writeLog(given, values, CU_JIT_ERROR_LOG_BUFFER,
               CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, text);
    };
    writeLog(given, values, CU_JIT_INFO_LOG_BUFFER,
             CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
    try {
      CUmodule &result = output(module);
      result = load(context, &output(static_cast<const char *>(image)));
      logErrors("");
    } catch (const Error &error) {
      logErrors(error.what());
      throw;
    }
  });
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, nullptr, nullptr);
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
  return withContext([&](Context &context) {
    std::ifstream file(&output(path), std::ios::binary);
    if (!file)
      fail(CUDA_ERROR_FILE_NOT_FOUND, "cannot read ", path);
    CUmodule &result = output(module);
    result = load(context, {std::istreambuf_iterator<char>(file), {}});
  });
}

CUresult cuModuleUnload(CUmodule module) {
  return withContext([&](Context &context) {
    context.modules.erase(findHandle(context.modules, module, "module"));
  });
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  return withContext([&](Context &context) {
    Kernel *kernel = findHandle(context.modules, module, "module")
                         ->findKernel(&output(name));
    if (!kernel)
      fail(CUDA_ERROR_NOT_FOUND);
    output(function) = reinterpret_cast<CUfunction>(kernel);
  });
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module,
                           const char *name) {
  return withContext([&](Context &context) {
    const Region *region = findHandle(context.modules, module, "module")
                               ->findGlobal(&output(name));
    if (!region)
      fail(CUDA_ERROR_NOT_FOUND);
    if (address)
      *address = region->base;
    if (size)
      *size = region->size;
  });
}

static int findAttribute(const Kernel &kernel, CUfunction_attribute attribute) {
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    return kernel.maxThreadsPerBlock();
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
    return kernel.staticSharedBytes;
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
    return kernel.maxDynamicSharedBytes;
  case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
    return kernel.routines.front().frameBytes;
  case CU_FUNC_ATTRIBUTE_NUM_REGS:
    return kernel.entryRegisters();
  case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    return kernel.module->target.version;
  case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
    return kernel.chip->version;
  default:
    if (attribute < 0 || attribute >= CU_FUNC_ATTRIBUTE_MAX)
      fail(CUDA_ERROR_INVALID_VALUE, "there is no function attribute ",
           int(attribute));
    return 0;
  }
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute,
                            CUfunction function) {
  return withContext([&](Context &context) {
    output(value) = findAttribute(context.findKernel(function), attribute);
  });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  return withContext([&](Context &context) {
    Kernel &kernel = context.findKernel(function);
    if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
      return;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
      fail(CUDA_ERROR_INVALID_VALUE, "function attribute ", int(attribute),
           " cannot be set");
    int most = kernel.chip->maxSharedBytes - kernel.staticSharedBytes;
    if (value < 0 || value > most)
      fail(CUDA_ERROR_INVALID_VALUE, "kernel '", kernel.name(), "' asks for ",
           value, " bytes of dynamic shared memory, but ", kernel.chip->name,
           " leaves it ", most);
    kernel.maxDynamicSharedBytes = value;
  });
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache) {
  return withContext([&](Context &context) { context.findKernel(function); });
}
