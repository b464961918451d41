//===- ScaleCall.h - A valid call that tests then spoil ---------*- C++ -*-===//

#ifndef FUSE_MLIR_TEST_RUNTIME_SCALECALL_H
#define FUSE_MLIR_TEST_RUNTIME_SCALECALL_H

#include "Inputs/FakeDriver.h"
#include "Inputs/TestLibrary.h"

#include <array>
#include <string>

namespace test {

constexpr DLDataType f32 = {kDLFloat, 32, 1};

inline DLTensor onDevice(void *data, int rank, int64_t *sizes) {
  return {data, {kDLCUDA, 0}, rank, f32, sizes, nullptr, 0};
}

/// "ok", or the message of the failure.
inline std::string describe(FuseStatus status) {
  return status == FuseSuccess ? "ok" : fuseLastError();
}

/// A call of @scale on stream 7, with two rows.
struct ScaleCall {
  ScaleCall() = default;
  ScaleCall(const ScaleCall &) = delete;
  ScaleCall &operator=(const ScaleCall &) = delete;

  FuseStatus run() {
    return fuseRun(&fuse_library, Scale, arguments.data(), numArguments,
                   &result, 1, workspace, workspaceBytes, stream);
  }
  FuseStatus check() const {
    return fuseCheck(&fuse_library, Scale, workspace, stream);
  }

  alignas(16) float memory[256] = {};
  float factor = 2;
  int64_t sizes[2] = {2, 4};
  int64_t resultSizes[2] = {2, 4};

  std::array<DLTensor, 2> arguments = {
      onDevice(memory, 2, sizes),
      DLTensor{&factor, {kDLCPU, 0}, 0, f32, nullptr, nullptr, 0}};
  int64_t numArguments = 2;
  DLTensor &x = arguments[0];
  DLTensor result = onDevice(memory + 64, 2, resultSizes);
  void *workspace = memory + 128;
  int64_t workspaceBytes = scaleWorkspaceBytes;
  void *stream = reinterpret_cast<void *>(7);
};

} // namespace test

#endif // FUSE_MLIR_TEST_RUNTIME_SCALECALL_H
