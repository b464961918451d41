//===- NpyFuzzer.cpp - Reads arbitrary bytes as a .npy file ---------------===//
//
// An array that is accepted must be whole, and survive being written and read.
//
//===----------------------------------------------------------------------===//

#include "Npy.h"

#include "fuse-mlir/Runtime/Error.h"

#include <cstdlib>

using namespace fuse::runtime;

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Array array;
  try {
    std::istringstream file(std::string(data, size));
    array = readNpy(file);
  } catch (const Error &) {
    return 0;
  }
  std::stringstream file;
  writeNpy(file, array);
  Array copy = readNpy(file);
  if (array.data.size() != size_t(array.getBytes()) ||
      copy.data != array.data || copy.sizes != array.sizes ||
      copy.getStrides() != array.getStrides())
    std::abort();
  return 0;
}
