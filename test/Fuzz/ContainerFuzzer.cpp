//===- ContainerFuzzer.cpp - Reads arbitrary bytes as a FuseModule --------===//
//
// What the runtime would hand to the driver must lie within those bytes.
//
//===----------------------------------------------------------------------===//

#include "Container.h"

#include "fuse-mlir/Runtime/Error.h"

#include <algorithm>
#include <cstdlib>

using namespace fuse::runtime;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    std::optional<Container> container = Container::read({data, size});
    if (!container)
      return 0;
    auto isInside = [&](std::string_view part) {
      return part.begin() >= data && part.begin() <= part.end() &&
             part.end() <= data + size;
    };
    auto isName = [&](std::string_view name) {
      return isInside(name) && *name.end() == 0;
    };
    if (!isInside(container->cubin) || !isInside(container->ptx) ||
        container->ptx.back() != 0 ||
        !std::ranges::all_of(container->kernelNames, isName))
      std::abort();
  } catch (const Error &error) {
    if (error.getStatus() != FuseIncompatibleLibrary)
      std::abort();
  }
  return 0;
}
