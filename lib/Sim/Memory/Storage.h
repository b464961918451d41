//===- Storage.h - Poisoned bytes, and their twin -------------------------===//
//
// Memory and registers start out poisoned. Under FUSE_SIM_CHECK they also have
// a twin that starts with another poison, and every instruction that computes
// or moves data runs on both. A value depends on uninitialised state if the two
// disagree, so junk that is loaded, moved or masked away is never reported.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_MEMORY_STORAGE_H
#define FUSE_SIM_MEMORY_STORAGE_H

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <vector>

namespace fuse::sim {

/// A NaN in every floating-point format, and -1 as an integer.
constexpr std::byte poison{0xff};
/// A large positive number in every format, which a maximum does not drop.
constexpr std::byte twinPoison{0x7a};

/// A place in host memory. Without a twin, both pointers are the same.
struct Location {
  std::byte *data;
  std::byte *twin;

  Location operator+(uint64_t offset) const {
    return {data + offset, twin + offset};
  }
  bool hasTwin() const { return twin != data; }
  bool isDefined(size_t size) const { return !std::memcmp(data, twin, size); }

  /// Stores bytes that are known to be initialised.
  void assign(const void *source, size_t size) const {
    if (hasTwin())
      std::memmove(twin, source, size);
    std::memmove(data, source, size);
  }
  void copyFrom(Location source, size_t size) const {
    if (hasTwin())
      std::memmove(twin, source.twin, size);
    std::memmove(data, source.data, size);
  }
  void clear(size_t size) const {
    if (hasTwin())
      std::memset(twin, 0, size);
    std::memset(data, 0, size);
  }
};

class Storage {
public:
  explicit Storage(bool hasTwin = false) : hasTwin(hasTwin) {}

  size_t size() const { return data.size(); }
  Location start() { return {data.data(), (hasTwin ? twin : data).data()}; }

  /// Keeps the bytes that remain and poisons those that are new.
  void resize(size_t size) {
    data.resize(size, poison);
    if (hasTwin)
      twin.resize(size, twinPoison);
  }
  void reset(size_t size) {
    resize(0);
    resize(size);
  }

private:
  std::vector<std::byte> data, twin;
  bool hasTwin;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MEMORY_STORAGE_H
