//===- Progress.cpp - A progress line for long launches -------------------===//

#include "Machine/Progress.h"

#include "Support/Text.h"

#include <cstdio>

namespace fuse::sim {

/// A line that wraps cannot be redrawn.
static constexpr size_t longestName = 24;

static void show(const std::stop_token &stop, std::string_view kernel,
                 const BlockQueue &queue) {
  using namespace std::chrono_literals;
  using Timer = std::chrono::steady_clock;
  // Launches never overlap.
  static Timer::duration earlierLaunches;
  static uint64_t launchCount = 0;
  ++launchCount;
  Timer::time_point start = Timer::now() - earlierLaunches;

  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  std::string line;
  for (auto next = start + 1s; !sleeper.wait_until(
           lock, stop, next, [&] { return stop.stop_requested(); });
       next = Timer::now() + 200ms) {
    line = concat("simulating launch ", launchCount, ", ",
                  kernel.substr(0, longestName), ": ", queue.countFinished(),
                  " of ", queue.size(), " blocks, ",
                  (Timer::now() - start) / 1s, " s");
    std::fprintf(stderr, "\r%s", line.c_str());
  }
  if (!line.empty())
    std::fprintf(stderr, "\r%*s\r", int(line.size()), "");
  earlierLaunches = Timer::now() - start;
}

Progress::Progress(std::string_view kernel, const BlockQueue &queue)
    : display(show, kernel, std::cref(queue)) {}

} // namespace fuse::sim
