//===- Progress.h - A progress line for long launches ---------------------===//

#ifndef FUSE_SIM_MACHINE_PROGRESS_H
#define FUSE_SIM_MACHINE_PROGRESS_H

#include "Machine/BlockQueue.h"

#include <string_view>
#include <thread>

namespace fuse::sim {

/// While it lives, keeps a line on stderr up to date, and then erases it.
/// Nothing is printed until the process has spent a second in launches.
class Progress {
public:
  Progress(std::string_view kernel, const BlockQueue &queue);

private:
  std::jthread display;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_PROGRESS_H
