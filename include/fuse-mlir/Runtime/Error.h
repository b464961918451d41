//===- Error.h - The exception that the runtime throws ----------*- C++ -*-===//
//
// It never crosses the C interface: every function there turns it into a
// status, and fuse-run and the Python package turn that back.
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

/// Throws the runtime's last error, unless `status` is success.
inline void check(FuseStatus status) {
  if (status != FuseSuccess)
    throw Error(status, fuseLastError());
}

/// Throws unless `subject`, such as "the library", has this runtime's version.
inline void checkAbiVersion(const char *subject, uint64_t version) {
  if (version != FUSE_ABI_VERSION)
    throw Error(FuseIncompatibleLibrary, subject, " has ABI version ", version,
                ", but this runtime has version ", FUSE_ABI_VERSION,
                ": compile it again");
}

} // namespace fuse::runtime

#endif // FUSE_MLIR_RUNTIME_ERROR_H
