//===- Profile.cpp - The simulator's launch report as a table -------------===//

#include "Profile.h"

#include "fuse-mlir/Runtime/Error.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sys/mman.h>
#include <unistd.h>
#include <vector>

using namespace fuse::runtime;

static constexpr const char *reportVariable = "FUSE_SIM_REPORT";

namespace {
struct Counter {
  const char *field;
  const char *upperHeading;
  const char *lowerHeading;
};
using Row = std::vector<std::string>;
} // namespace

static constexpr Counter counters[] = {
    {"warp_instructions", "warp", "instructions"},
    {"global_load_requests", "load", "requests"},
    {"global_load_sectors", "load", "sectors"},
    {"global_store_requests", "store", "requests"},
    {"global_store_sectors", "store", "sectors"},
    {"shared_wavefronts", "shared", "wavefronts"},
    {"shared_bank_conflicts", "bank", "conflicts"},
    {"barriers", "", "barriers"},
    {"shuffles", "", "shuffles"},
    {"mma_instructions", "mma", "instructions"},
    {"mma_flops", "mma", "flops"}};

Profile::Profile() {
  if (const char *given = std::getenv(reportVariable); given && *given) {
    path = given;
    std::error_code missing;
    size_t size = std::filesystem::file_size(path, missing);
    start = missing ? 0 : size;
    return;
  }
  // A file without a name, which not even a killed process leaves behind.
  ownFile = memfd_create("fuse-profile", MFD_CLOEXEC);
  if (ownFile < 0)
    throw Error(FuseDriverError,
                "cannot create a file for the profile: ", std::strerror(errno));
  path = concat("/proc/self/fd/", ownFile);
  setenv(reportVariable, path.c_str(), /*replace=*/1);
}

Profile::~Profile() {
  if (ownFile >= 0)
    close(ownFile);
}

/// A field of a flat JSON object: a string without its quotes, a number, or a
/// list of numbers as "4x1x1".
static std::string getField(const std::string &line, const char *name) {
  std::string key = concat('"', name, "\":");
  size_t begin = line.find(key);
  if (begin != std::string::npos)
    begin = line.find_first_not_of(' ', begin + key.size());
  if (begin == std::string::npos)
    return "";
  bool isEnclosed = line[begin] == '"' || line[begin] == '[';
  begin += isEnclosed;
  size_t end = line.find_first_of(isEnclosed ? "\"]" : ",}", begin);
  std::string value = line.substr(begin, end - begin);
  std::erase(value, ' ');
  std::ranges::replace(value, ',', 'x');
  return value;
}

static void printAligned(std::ostream &stream, const std::vector<Row> &rows) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row &row : rows)
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  for (const Row &row : rows) {
    stream << std::left << std::setw(widths[0]) << row[0] << std::right;
    for (size_t column = 1; column < row.size(); ++column)
      stream << std::setw(widths[column] + 2) << row[column];
    stream << '\n';
  }
}

void Profile::print(std::ostream &stream) const {
  std::vector<Row> rows = {{"", "", ""}, {"kernel", "grid", "block"}};
  for (const Counter &counter : counters) {
    rows[0].emplace_back(counter.upperHeading);
    rows[1].emplace_back(counter.lowerHeading);
  }

  std::vector<uint64_t> totals(std::size(counters));
  std::ifstream report(path);
  report.seekg(start);
  for (std::string line; std::getline(report, line);) {
    Row &row = rows.emplace_back();
    for (const char *field : {"kernel", "grid", "block"})
      row.push_back(getField(line, field));
    for (size_t index = 0; index < totals.size(); ++index) {
      row.push_back(getField(line, counters[index].field));
      totals[index] += std::strtoull(row.back().c_str(), nullptr, 10);
    }
  }

  Row &last = rows.emplace_back(Row{"total", "", ""});
  for (uint64_t total : totals)
    last.push_back(std::to_string(total));
  printAligned(stream, rows);
}
