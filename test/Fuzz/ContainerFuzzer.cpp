//===- ContainerFuzzer.cpp - Reads arbitrary bytes as a FuseModule --------===//
//
// What the runtime would hand to the driver must lie within those bytes.
//
//===----------------------------------------------------------------------===//

#include "Container.h"

#include "fuse-mlir/Runtime/Error.h"

#include <cstdlib>
#include <cstring>

using namespace fuse::runtime;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  try {
    std::optional<Container> container = Container::read({data, size});
    if (!container)
      return 0;
    size_t longest = std::strlen(container->ptx.data());
    longest = std::max(longest, std::string(container->cubin).size());
    for (std::string_view name : container->kernelNames)
      longest = std::max(longest, std::strlen(name.data()));
    if (longest > size)
      std::abort();
  } catch (const Error &error) {
    if (error.getStatus() != FuseIncompatibleLibrary)
      std::abort();
  }
  return 0;
}
