//===- Error.h - Failures that become a CUresult --------------------------===//
//
// Bad PTX, bad arguments and faulty kernels all throw an Error. The driver's
// entry points catch it, print its message and return its code.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_SUPPORT_ERROR_H
#define FUSE_SIM_SUPPORT_ERROR_H

#include "Support/Text.h"

#include <cuda.h>
#include <stdexcept>

namespace fuse::sim {

class Error : public std::runtime_error {
public:
  Error(CUresult code, const std::string &message)
      : std::runtime_error(message), code(code) {}

  CUresult code;
};

template <typename... Parts>
[[noreturn, gnu::cold]] void fail(CUresult code, const Parts &...parts) {
  throw Error(code, concat(parts...));
}

/// Rejects a module because of what it says on \p line.
template <typename... Parts>
[[noreturn, gnu::cold]] void rejectPtx(unsigned line, const Parts &...parts) {
  fail(CUDA_ERROR_INVALID_PTX, "PTX line ", line, ": ", parts...);
}

} // namespace fuse::sim

#endif // FUSE_SIM_SUPPORT_ERROR_H
