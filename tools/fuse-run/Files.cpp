//===- Files.cpp - Read the inputs and write the outputs ------------------===//

#include "Files.h"

#include "Npy.h"

#include <cerrno>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <set>
#include <unistd.h>

using namespace fuse::runtime;
namespace fs = std::filesystem;

static FileError systemError(const std::string &path, const char *action) {
  return {path, concat("cannot ", action, " the file: ", std::strerror(errno))};
}

Array fuse::runtime::readInput(const std::string &path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream)
    throw systemError(path, "read");
  if (fs::is_directory(path))
    throw FileError(path, "this is a directory, not a .npy file");
  return blaming(path, [&] { return readNpy(stream); });
}

/// A pipe or a device such as /dev/null is written to, never replaced.
static bool isStream(const std::string &path) {
  std::error_code ignored;
  return fs::is_other(fs::status(path, ignored));
}

static fs::path resolve(const std::string &path) {
  std::error_code error;
  fs::path resolved = fs::weakly_canonical(fs::current_path() / path, error);
  if (error)
    throw FileError(path, "cannot write the file: " + error.message());
  return resolved;
}

void fuse::runtime::checkOutputPaths(std::span<const std::string> paths) {
  std::set<fs::path> seen;
  for (const std::string &path : paths) {
    if (isStream(path))
      continue;
    fs::path target = resolve(path);
    if (fs::is_directory(target))
      throw FileError(path, "this is a directory, not a .npy file");
    if (access(target.parent_path().c_str(), W_OK | X_OK) != 0)
      throw systemError(path, "write");
    if (!seen.insert(target).second)
      throw FileError(path, "two results cannot go to one file");
  }
}

namespace {
/// Written beside its destination, and removed unless it is committed.
class PendingFile {
public:
  PendingFile(const std::string &path, size_t number)
      : path(path), target(resolve(path)),
        temporary(target.parent_path() /
                  concat(".fuse-run-", getpid(), "-", number)) {}
  PendingFile(const PendingFile &) = delete;
  PendingFile &operator=(const PendingFile &) = delete;
  ~PendingFile() { unlink(temporary.c_str()); }

  const fs::path &getTemporary() const { return temporary; }

  void commit() const {
    if (std::rename(temporary.c_str(), target.c_str()) != 0)
      throw systemError(path, "write");
  }

private:
  std::string path;
  fs::path target;
  fs::path temporary;
};
} // namespace

void fuse::runtime::writeOutputs(std::span<const std::string> paths,
                                 std::span<const Array> arrays) {
  std::deque<PendingFile> pending;
  for (size_t index = 0; index < paths.size(); ++index) {
    const std::string &path = paths[index];
    std::ofstream stream(isStream(path)
                             ? fs::path(path)
                             : pending.emplace_back(path, index).getTemporary(),
                         std::ios::binary);
    blaming(path, [&] { writeNpy(stream, arrays[index]); });
    stream.close();
    if (!stream)
      throw systemError(path, "write");
  }
  for (const PendingFile &file : pending)
    file.commit();
}
