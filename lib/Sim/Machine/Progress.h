//===- Progress.h - A progress line for long launches ---------------------===//

#ifndef FUSE_SIM_MACHINE_PROGRESS_H
#define FUSE_SIM_MACHINE_PROGRESS_H

#include "Machine/BlockQueue.h"

#include <string_view>
#include <thread>

namespace fuse::sim {

/// While it lives, keeps a line on stderr up to date. A launch that ends within
/// a second prints nothing, and the line is erased at the end.
class Progress {
public:
  Progress(std::string_view kernel, const BlockQueue &queue);

private:
  std::jthread display;
};

} // namespace fuse::sim

#endif // FUSE_SIM_MACHINE_PROGRESS_H
