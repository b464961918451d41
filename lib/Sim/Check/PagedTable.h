//===- PagedTable.h - A sparse table with an entry for each word ----------===//

#ifndef FUSE_SIM_CHECK_PAGEDTABLE_H
#define FUSE_SIM_CHECK_PAGEDTABLE_H

#include <array>
#include <cstdint>
#include <map>

namespace fuse::sim {

template <typename Entry>
class PagedTable {
public:
  /// \p address is a multiple of four.
  Entry &operator[](uint64_t address) {
    uint64_t base = address & -pageBytes;
    if (!recentPage || base != recentBase) {
      recentBase = base;
      recentPage = &pages[base];
    }
    return (*recentPage)[(address - base) / 4];
  }

  void clear() {
    pages.clear();
    recentPage = nullptr;
  }

  /// Calls `visit(address, entry)` in the order of addresses.
  template <typename Visit>
  void forEach(Visit visit) const {
    for (const auto &[base, page] : pages)
      for (uint64_t word = 0; word < page.size(); ++word)
        visit(base + 4 * word, page[word]);
  }

private:
  static constexpr uint64_t pageBytes = 1024;
  using Page = std::array<Entry, pageBytes / 4>;

  std::map<uint64_t, Page> pages;
  uint64_t recentBase = 0;
  Page *recentPage = nullptr;
};

} // namespace fuse::sim

#endif // FUSE_SIM_CHECK_PAGEDTABLE_H
