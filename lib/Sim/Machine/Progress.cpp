//===- Progress.cpp - A progress line for long launches -------------------===//

#include "Machine/Progress.h"

#include "Support/Text.h"

#include <cstdio>

namespace fuse::sim {

static void show(const std::stop_token &stop, std::string_view kernel,
                 const BlockQueue &queue) {
  using namespace std::chrono_literals;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  std::string line;
  while (!sleeper.wait_for(lock, stop, line.empty() ? 1000ms : 200ms,
                           [&] { return stop.stop_requested(); })) {
    uint64_t finished = queue.countFinished();
    line = concat("simulating ", kernel, ": ", finished, " of ", queue.size(),
                  " blocks (", 100 * finished / queue.size(), "%)");
    std::fprintf(stderr, "\r%s", line.c_str());
  }
  if (!line.empty())
    std::fprintf(stderr, "\r%*s\r", int(line.size()), "");
}

Progress::Progress(std::string_view kernel, const BlockQueue &queue)
    : display(show, kernel, std::cref(queue)) {}

} // namespace fuse::sim
