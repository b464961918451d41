//===- Model.cpp - Run a compiled library on host arrays ------------------===//

#include "Model.h"

#include "DeviceArray.h"

#include "fuse-mlir/Runtime/Error.h"
#include "fuse-mlir/Runtime/Signature.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <elf.h>
#include <filesystem>
#include <fstream>
#include <utility>

using namespace fuse::runtime;

/// The loader maps a file without a look at its length, and dies of SIGBUS
/// where a copy was cut short.
static void checkWhole(const std::string &path) {
  std::ifstream file(path, std::ios::binary);
  auto readAt = [&](uint64_t offset, auto &value) {
    return bool(file.seekg(offset).read(reinterpret_cast<char *>(&value),
                                        sizeof value));
  };
  Elf64_Ehdr head;
  if (!readAt(0, head) || std::memcmp(head.e_ident, ELFMAG, SELFMAG) != 0 ||
      head.e_ident[EI_CLASS] != ELFCLASS64)
    return;
  for (unsigned index = 0; index < head.e_phnum; ++index) {
    Elf64_Phdr segment;
    char last = 0;
    if (!readAt(head.e_phoff + index * sizeof segment, segment) ||
        (segment.p_filesz &&
         !readAt(segment.p_offset + segment.p_filesz - 1, last)))
      throw Error(FuseInvalidArgument,
                  "cannot load the library: the file is cut short");
  }
}

static const FuseLibrary *openLibrary(const std::string &path) {
  checkWhole(path);
  // Without a slash, dlopen would search the system's directories.
  std::string absolute = std::filesystem::absolute(path);
  void *handle = dlopen(absolute.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!handle) {
    std::string_view reason = dlerror();
    if (reason.starts_with(absolute + ": "))
      reason.remove_prefix(absolute.size() + 2);
    throw Error(FuseInvalidArgument, "cannot load the library: ", reason);
  }
  const auto *library =
      static_cast<const FuseLibrary *>(dlsym(handle, FUSE_LIBRARY_SYMBOL));
  if (!library)
    throw Error(FuseIncompatibleLibrary, "not a library from fuse-compile");
  checkAbiVersion("the library", library->abiVersion);
  return library;
}

static int64_t findEntry(const FuseLibrary &library,
                         const std::optional<std::string> &name) {
  if (!name && library.numEntries == 1)
    return 0;
  std::string choices;
  for (int64_t index = 0; index < library.numEntries; ++index) {
    if (name == library.entries[index].name)
      return index;
    choices += "\n  " + toString(library.entries[index]);
  }
  throw Error(FuseInvalidArgument,
              name ? concat("there is no entry point '", *name, "'")
                   : "choose an entry point with --entry=NAME",
              "; the library has", choices.empty() ? " none" : ":", choices);
}

Model::Model(const std::string &path,
             const std::optional<std::string> &entryName)
    : library(openLibrary(path)), entryIndex(findEntry(*library, entryName)) {}

int64_t Model::getNumBuffers() const {
  const FuseEntry &entry = getEntry();
  return std::ranges::count(std::span(entry.arguments, entry.numArguments),
                            FuseValueBuffer, &FuseValueType::kind);
}

static DLTensor getHostTensor(Array &array) {
  return {array.data.data(),
          {kDLCPU, 0},
          int(array.sizes.size()),
          array.dtype,
          array.sizes.data(),
          nullptr,
          0};
}

void Model::accept(int64_t index, Array &array) const {
  Parameter parameter = Parameter::argument(getEntry(), index);
  bool isRawBits = array.dtype.code == kDLUInt && array.dtype.bits == 16;
  if (isRawBits && parameter.type.dtype.code == kDLBfloat)
    array.dtype.code = kDLBfloat;
  parameter.checkType(getHostTensor(array));
}

std::pair<std::vector<Array>, int64_t>
Model::getShapes(std::span<const DLTensor> arguments) const {
  std::span types(getEntry().results, getEntry().numResults);
  std::vector<int64_t> sizes(sumRanks(types.data(), getEntry().numResults));
  int64_t workspaceBytes = 0;
  check(fuseGetShapes(library, entryIndex, arguments.data(), arguments.size(),
                      sizes.data(), &workspaceBytes));

  std::vector<Array> results;
  auto next = sizes.begin();
  for (const FuseValueType &type : types) {
    results.push_back({type.dtype, {next, next + type.rank}, false, {}});
    next += type.rank;
  }
  return {results, workspaceBytes};
}

std::vector<Array> Model::run(std::vector<Array> arguments) const {
  const FuseEntry &entry = getEntry();
  FuseDeviceInfo info;
  check(fuseGetDeviceInfo(&info));

  std::deque<DeviceArray> owned;
  std::vector<DeviceArray *> inputs(entry.numArguments), outputs;
  std::vector<DLTensor> argumentTensors, resultTensors;
  std::vector<const DeviceArray *> buffers;
  for (int64_t index = 0; index < entry.numArguments; ++index) {
    Parameter parameter = Parameter::argument(entry, index);
    Array &array = arguments[index];
    if (parameter.isOnHost()) {
      argumentTensors.push_back(getHostTensor(array));
      continue;
    }
    DeviceArray &input = owned.emplace_back(parameter.type, array);
    inputs[index] = &input;
    input.upload(std::exchange(array, {}));
    argumentTensors.push_back(input.getTensor(info.device));
    if (parameter.isWritten())
      buffers.push_back(&input);
  }

  auto [results, workspaceBytes] = getShapes(argumentTensors);
  for (int64_t index = 0; index < entry.numResults; ++index) {
    const FuseValueType &type = entry.results[index];
    outputs.push_back(type.donor >= 0
                          ? inputs[type.donor]
                          : &owned.emplace_back(type, results[index]));
    resultTensors.push_back(outputs.back()->getTensor(info.device));
  }
  DeviceMemory workspace(workspaceBytes);

  check(fuseRun(library, entryIndex, argumentTensors.data(), entry.numArguments,
                resultTensors.data(), entry.numResults, workspace.get(),
                workspaceBytes, /*stream=*/nullptr));
  check(fuseCheck(library, entryIndex, workspace.get(), /*stream=*/nullptr));

  for (int64_t index = 0; index < entry.numResults; ++index)
    results[index] = outputs[index]->download();
  for (const DeviceArray *buffer : buffers)
    results.push_back(buffer->download());
  return results;
}
