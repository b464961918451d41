//===- Call.h - One call of a compiled function from Python -----*- C++ -*-===//

#ifndef FUSE_PYTHON_BINDINGS_CALL_H
#define FUSE_PYTHON_BINDINGS_CALL_H

#include "DeviceArray.h"

namespace fuse::python {

struct CallOptions {
  /// By default, the current stream of the first tensor that tells one.
  std::optional<Stream> stream;
  /// Whether to wait and report failures on the device. By default, only if
  /// the kernels have assertions.
  std::optional<bool> waits;
};

/// Runs an entry point on tensors that are on the device, and returns a tuple
/// of its results. Those go to `outputs`, which may be empty or hold None; else
/// to a donated argument; else to a new array. If any tensor is elsewhere, does
/// nothing and returns None.
nb::object call(const FuseLibrary &library, int64_t entry,
                const nb::tuple &arguments, const nb::tuple &outputs,
                CallOptions options);

} // namespace fuse::python

#endif // FUSE_PYTHON_BINDINGS_CALL_H
