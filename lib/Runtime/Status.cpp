//===- Status.cpp - From exceptions to the C interface --------------------===//

#include "Status.h"

#include <cstdio>
#include <utility>

using namespace fuse::runtime;

static thread_local std::string lastError;

FuseStatus fuse::runtime::report(const Error &error) {
  lastError = error.what();
  return error.getStatus();
}

KeptFailure &KeptFailure::get() {
  static thread_local KeptFailure failure;
  return failure;
}

void KeptFailure::keep(const Error &failure) {
  if (error)
    return;
  error = failure;
  if (!isAwaited)
    std::fprintf(stderr, "fuse: error: %s\n", failure.what());
}

const char *fuseLastError() { return lastError.c_str(); }

void fuseFailAssertion(const char *message) {
  keepingFailure(
      [&] { throw Error(FuseAssertionFailed, "assertion failed: ", message); });
}

FuseStatus fuseTakeStatus() {
  std::optional<Error> error = std::exchange(KeptFailure::get().error, {});
  return error ? report(*error) : FuseSuccess;
}
