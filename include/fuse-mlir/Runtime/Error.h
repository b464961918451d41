//===- Error.h - The exception that the runtime throws ----------*- C++ -*-===//
//
// Only inside the runtime and fuse-run: every C function turns it into a
// status.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_RUNTIME_ERROR_H
#define FUSE_MLIR_RUNTIME_ERROR_H

#include "fuse-mlir/Runtime/Abi.h"

#include <sstream>
#include <stdexcept>
#include <string>

namespace fuse::runtime {

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

class Error : public std::runtime_error {
public:
  template <typename... Parts>
  explicit Error(FuseStatus status, const Parts &...parts)
      : std::runtime_error(concat(parts...)), status(status) {}

  FuseStatus getStatus() const { return status; }

  /// The same failure, with `parts` after its message.
  template <typename... Parts>
  Error with(const Parts &...parts) const {
    return Error(status, what(), parts...);
  }

private:
  FuseStatus status;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_RUNTIME_ERROR_H
