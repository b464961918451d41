//===- Profile.h - The simulator's launch report as a table -----*- C++ -*-===//

#ifndef FUSE_MLIR_TOOLS_FUSE_RUN_PROFILE_H
#define FUSE_MLIR_TOOLS_FUSE_RUN_PROFILE_H

#include <iosfwd>
#include <string>

namespace fuse::runtime {

/// Collects what the simulator reports from now on. Create it before the
/// simulator is loaded. A FUSE_SIM_REPORT that is already set still gets its
/// lines.
class Profile {
public:
  Profile();
  Profile(const Profile &) = delete;
  Profile &operator=(const Profile &) = delete;
  ~Profile();

  /// One row per launch, and their total.
  void print(std::ostream &stream) const;

private:
  std::string path;
  size_t start = 0;
  int ownFile = -1;
};

} // namespace fuse::runtime

#endif // FUSE_MLIR_TOOLS_FUSE_RUN_PROFILE_H
