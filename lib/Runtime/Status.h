//===- Status.h - From exceptions to the C interface ------------*- C++ -*-===//

#ifndef FUSE_MLIR_LIB_RUNTIME_STATUS_H
#define FUSE_MLIR_LIB_RUNTIME_STATUS_H

#include "fuse-mlir/Runtime/Error.h"

#include <optional>

namespace fuse::runtime {

/// Makes `error` this thread's fuseLastError and returns its status.
FuseStatus report(const Error &error);

/// The body of a C function that returns a status.
FuseStatus toStatus(auto body) noexcept {
  try {
    body();
    return FuseSuccess;
  } catch (const Error &error) {
    return report(error);
  } catch (const std::exception &error) {
    return report(Error(FuseDriverError, "the runtime failed: ", error.what()));
  }
}

/// The first failure, on this thread, of a function that returns no status.
struct KeptFailure {
  static KeptFailure &get();

  /// Ignored if an earlier one is kept.
  void keep(const Error &failure);

  std::optional<Error> error;
  /// Whether a fuseRun further up the stack will take the failure.
  bool isAwaited = false;
};

/// The body of a C function that returns no status. On failure, the result is
/// zero.
template <typename Body>
auto keepingFailure(Body body) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const Error &error) {
    KeptFailure::get().keep(error);
  } catch (const std::exception &error) {
    KeptFailure::get().keep(
        Error(FuseDriverError, "the runtime failed: ", error.what()));
  }
  return decltype(body())();
}

/// Likewise, but skips `body` after a failure, which may have left its operands
/// null or their contents unwritten.
template <typename Body>
auto unlessFailed(Body body) noexcept -> decltype(body()) {
  if (KeptFailure::get().error)
    return decltype(body())();
  return keepingFailure(body);
}

} // namespace fuse::runtime

#endif // FUSE_MLIR_LIB_RUNTIME_STATUS_H
