//===- main.c - Call a compiled model on a stream of one's own ------------===//

#include "model.h"

#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

static void checkCuda(CUresult result) {
  if (result == CUDA_SUCCESS)
    return;
  const char *name = "unknown error";
  cuGetErrorName(result, &name);
  fprintf(stderr, "CUDA: %s\n", name);
  exit(EXIT_FAILURE);
}

static void checkModel(int status) {
  if (status == 0)
    return;
  fprintf(stderr, "%s\n", model_last_error());
  exit(EXIT_FAILURE);
}

static CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes != 0)
    checkCuda(cuMemAlloc(&address, bytes));
  return address;
}

static DLTensor describeMatrix(CUdeviceptr address, int64_t *sizes) {
  return (DLTensor){.data = (void *)address,
                    .device = {kDLCUDA, 0},
                    .ndim = 2,
                    .dtype = {kDLFloat, 32, 1},
                    .shape = sizes};
}

int main(void) {
  CUdevice device;
  CUcontext context;
  CUstream stream;
  checkCuda(cuInit(0));
  checkCuda(cuDeviceGet(&device, 0));
  checkCuda(cuDevicePrimaryCtxRetain(&context, device));
  checkCuda(cuCtxSetCurrent(context));
  checkCuda(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  checkModel(model_init());

  // The model says how large its result and its workspace are for this input.
  float matrix[4][3] = {{1, 10, 0}, {2, 20, 0}, {3, 30, 0}, {6, 40, 8}};
  int64_t sizes[2] = {4, 3}, resultSizes[2], workspaceBytes;
  CUdeviceptr x = allocate(sizeof matrix);
  DLTensor argument = describeMatrix(x, sizes);
  checkModel(model_centre_shapes(&argument, 1, resultSizes, &workspaceBytes));
  CUdeviceptr y = allocate(resultSizes[0] * resultSizes[1] * sizeof(float));
  CUdeviceptr workspace = allocate(workspaceBytes);
  DLTensor result = describeMatrix(y, resultSizes);

  // The run is one more thing in the stream, and the check waits for them all.
  checkCuda(cuMemcpyHtoDAsync(x, matrix, sizeof matrix, stream));
  checkModel(model_centre_run(&argument, 1, &result, 1, (void *)workspace,
                              workspaceBytes, stream));
  checkCuda(cuMemcpyDtoHAsync(matrix, y, sizeof matrix, stream));
  checkModel(model_centre_check((void *)workspace, stream));
  for (int row = 0; row < 4; ++row)
    printf("%g %g %g\n", matrix[row][0], matrix[row][1], matrix[row][2]);

  checkModel(model_destroy());
  // This also frees the context's memory and its stream.
  checkCuda(cuDevicePrimaryCtxRelease(device));
  return EXIT_SUCCESS;
}
