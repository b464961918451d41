//===- Device.h - Choose a driver and move data to it -------------*- C -*-===//
//
// For callers that have no CUDA code of their own. A program that already holds
// device memory and a stream needs only its library's header.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_RUNTIME_DEVICE_H
#define FUSE_MLIR_RUNTIME_DEVICE_H

#include "fuse-mlir/Runtime/Abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Loads the process's one driver: "cuda", "sim" (the libfuse_sim.so beside the
/// runtime), "auto" (a GPU if there is one, else the simulator) or the path of
/// a library with the CUDA driver API. Without this call, the first use takes
/// the choice from the environment variable FUSE_DEVICE, or else "auto".
FUSE_EXPORT FuseStatus fuseSelectDriver(const char *choice);

/// The device of the current context.
typedef struct FuseDeviceInfo { // NOLINT(modernize-use-using): this is C.
  DLDevice device;
  int32_t isSimulator;
  char name[128];
} FuseDeviceInfo;

FUSE_EXPORT FuseStatus fuseGetDeviceInfo(FuseDeviceInfo *info);

/// Allocates exactly `bytes` of device memory. No bytes give a null pointer.
FUSE_EXPORT FuseStatus fuseAllocate(void **data, int64_t bytes);
FUSE_EXPORT FuseStatus fuseFree(void *data);

/// The same in the order of `stream`, a CUstream, without waiting for it. On a
/// device that has no memory pools, they do wait.
FUSE_EXPORT FuseStatus fuseAllocateAsync(void **data, int64_t bytes,
                                         void *stream);
FUSE_EXPORT FuseStatus fuseFreeAsync(void *data, void *stream);

/// Makes the later work of stream `waiter` wait for what `other` has by now.
FUSE_EXPORT FuseStatus fuseWaitForStream(void *waiter, void *other);

/// This thread's CUcontext. If it has none, that of device 0 is made current.
FUSE_EXPORT FuseStatus fuseGetContext(void **context);

/// Makes `context` current, and leaves in it the one that was, which may be
/// null.
FUSE_EXPORT FuseStatus fuseExchangeContext(void **context);

/// Synchronous copies, ordered with the default stream.
FUSE_EXPORT FuseStatus fuseCopyToDevice(void *device, const void *host,
                                        int64_t bytes);
FUSE_EXPORT FuseStatus fuseCopyToHost(void *host, const void *device,
                                      int64_t bytes);

#ifdef __cplusplus
}
#endif

#endif // FUSE_MLIR_RUNTIME_DEVICE_H
