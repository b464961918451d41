//===- TestLibrary.h - A compiled library, written by hand ------*- C++ -*-===//

#ifndef FUSE_MLIR_TEST_RUNTIME_INPUTS_TESTLIBRARY_H
#define FUSE_MLIR_TEST_RUNTIME_INPUTS_TESTLIBRARY_H

#include "fuse-mlir/Runtime/Abi.h"

extern "C" {
// NOLINTNEXTLINE(readability-identifier-naming): the ABI fixes the name.
FUSE_EXPORT extern const FuseLibrary fuse_library;

void *mgpuModuleGetFunction(const void *module, const char *name);
void mgpuModuleUnload(const void *module);
void mgpuLaunchKernel(void *kernel, int64_t gridX, int64_t gridY, int64_t gridZ,
                      int64_t blockX, int64_t blockY, int64_t blockZ,
                      int32_t sharedBytes, void *stream, void **parameters,
                      void **extra, int64_t numParameters);
void mgpuMemcpy(void *to, void *from, int64_t bytes, void *stream);
}

namespace test {

/// The first entry points.
enum Entry {
  /// (%x: tensor<?x4xf32>, %factor: f32) -> tensor<?x4xf32>, which %x may be
  /// donated to. Asserts on the host against 13 rows, and on the device against
  /// NaN.
  Scale,
  /// (%view: memref<2x3xf32, strided<[1, 4], offset: 2>>) -> tensor<?xf32>
  DumpPadded,
  /// The same with dynamic strides and offset, and only read.
  DumpAny,
  /// (tensor<?x?x?xf32>) -> two copies of it
  CopyF32,
};

constexpr int64_t scaleWorkspaceBytes = 16;
/// More than a kernel gets without asking.
constexpr int32_t scaleSharedBytes = 64 * 1024;

} // namespace test

#endif // FUSE_MLIR_TEST_RUNTIME_INPUTS_TESTLIBRARY_H
