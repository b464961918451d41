//===- ErrorApi.cpp - Names and descriptions of error codes ---------------===//

#include <cuda.h>

namespace {

struct Description {
  CUresult code;
  const char *name, *text;
};

} // namespace

#define DESCRIBE(code, text) {code, #code, text}

/// Every code that the simulator returns, and those that programs name most.
static constexpr Description descriptions[] = {
    DESCRIBE(CUDA_SUCCESS, "no error"),
    DESCRIBE(CUDA_ERROR_INVALID_VALUE, "an argument is not valid"),
    DESCRIBE(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    DESCRIBE(CUDA_ERROR_NOT_INITIALIZED, "the driver is not initialised"),
    DESCRIBE(CUDA_ERROR_DEINITIALIZED, "the driver is shutting down"),
    DESCRIBE(CUDA_ERROR_NO_DEVICE, "there is no device"),
    DESCRIBE(CUDA_ERROR_INVALID_DEVICE, "there is no such device"),
    DESCRIBE(CUDA_ERROR_INVALID_IMAGE, "the module is not valid"),
    DESCRIBE(CUDA_ERROR_INVALID_CONTEXT, "there is no valid context"),
    DESCRIBE(CUDA_ERROR_NO_BINARY_FOR_GPU,
             "the module has no code for this chip"),
    DESCRIBE(CUDA_ERROR_INVALID_PTX, "the PTX is not valid"),
    DESCRIBE(CUDA_ERROR_FILE_NOT_FOUND, "the file was not found"),
    DESCRIBE(CUDA_ERROR_OPERATING_SYSTEM, "a system call failed"),
    DESCRIBE(CUDA_ERROR_INVALID_HANDLE, "a handle is not valid"),
    DESCRIBE(CUDA_ERROR_NOT_FOUND, "the name or address was not found"),
    DESCRIBE(CUDA_ERROR_NOT_READY, "the work has not finished"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_ADDRESS,
             "a kernel accessed memory out of bounds"),
    DESCRIBE(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
             "the launch needs too many resources"),
    DESCRIBE(CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel deadlocked or did not end"),
    DESCRIBE(CUDA_ERROR_ASSERT, "an assertion failed in a kernel"),
    DESCRIBE(CUDA_ERROR_HARDWARE_STACK_ERROR, "a kernel overflowed its stack"),
    DESCRIBE(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a kernel misused an instruction"),
    DESCRIBE(CUDA_ERROR_MISALIGNED_ADDRESS,
             "a kernel used a misaligned address"),
    DESCRIBE(CUDA_ERROR_INVALID_ADDRESS_SPACE,
             "a kernel used the wrong state space"),
    DESCRIBE(CUDA_ERROR_INVALID_PC, "a kernel jumped to no instruction"),
    DESCRIBE(CUDA_ERROR_LAUNCH_FAILED, "a kernel trapped or failed a check"),
    DESCRIBE(CUDA_ERROR_NOT_SUPPORTED, "the operation is not supported"),
    DESCRIBE(CUDA_ERROR_UNKNOWN, "an internal error"),
};

static CUresult describe(CUresult code, const char *Description::*field,
                         const char **result) {
  if (!result)
    return CUDA_ERROR_INVALID_VALUE;
  *result = nullptr;
  for (const Description &description : descriptions)
    if (description.code == code)
      *result = description.*field;
  return *result ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorName(CUresult code, const char **name) {
  return describe(code, &Description::name, name);
}

CUresult cuGetErrorString(CUresult code, const char **text) {
  return describe(code, &Description::text, text);
}
