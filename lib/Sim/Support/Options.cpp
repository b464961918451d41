//===- Options.cpp - The FUSE_SIM_* environment variables -----------------===//

#include "Support/Options.h"

#include "Support/Error.h"

#include <charconv>
#include <cstdlib>
#include <sched.h>

namespace fuse::sim {

static std::string_view readText(const char *name) {
  const char *text = std::getenv(name);
  return text ? text : "";
}

static uint64_t readNumber(const char *name, uint64_t fallback, uint64_t least,
                           uint64_t most) {
  std::string_view text = readText(name);
  if (text.empty())
    return fallback;
  uint64_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value < least ||
      value > most)
    fail(CUDA_ERROR_INVALID_VALUE, name, " is '", text,
         "', but must be a whole number from ", least, " to ", most);
  return value;
}

static const Chip *readChip() {
  std::string_view name = readText("FUSE_SIM_CHIP");
  const Chip *chip = Chip::named(name);
  if (!chip && !name.empty())
    fail(CUDA_ERROR_INVALID_VALUE, "FUSE_SIM_CHIP is '", name,
         "', but must be one of ", Chip::allNames());
  return chip;
}

/// Unlike the machine's core count, this respects taskset and containers.
static unsigned countUsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) ? 1 : CPU_COUNT(&cores);
}

Options Options::fromEnvironment() {
  Options options;
  options.chip = readChip();
  options.check = readNumber("FUSE_SIM_CHECK", 0, 0, 1);
  options.progress = readNumber("FUSE_SIM_PROGRESS", 0, 0, 1);
  options.reportPath = readText("FUSE_SIM_REPORT");
  options.seed = readNumber("FUSE_SIM_SEED", 0, 0, UINT64_MAX);
  options.hostThreads =
      readNumber("FUSE_SIM_THREADS", countUsableCores(), 1, 1024);
  options.budget = readNumber("FUSE_SIM_BUDGET", options.budget, 1, UINT64_MAX);
  return options;
}

} // namespace fuse::sim
