//===- Container.cpp - The sections of a FuseModule -----------------------===//

#include "Container.h"

#include "fuse-mlir/Runtime/Error.h"

#include <cstring>
#include <link.h>
#include <span>

using namespace fuse::runtime;

static void requireIntact(bool holds) {
  if (!holds)
    throw Error(FuseIncompatibleLibrary, "a module is damaged");
}

std::optional<Container> Container::read(std::string_view memory) {
  if (!memory.starts_with({FUSE_MODULE_MAGIC, sizeof FUSE_MODULE_MAGIC}))
    return std::nullopt;
  FuseModule head;
  requireIntact(memory.size() >= sizeof head);
  std::memcpy(&head, memory.data(), sizeof head);
  checkAbiVersion("a module", head.abiVersion);

  auto getSection = [&](FuseModuleSection section) {
    requireIntact(section.offset <= memory.size() &&
                  section.size <= memory.size() - section.offset);
    return memory.substr(section.offset, section.size);
  };
  Container container = {getSection(head.cubin), getSection(head.ptx), {}};
  std::string_view names = getSection(head.kernels);
  requireIntact(container.ptx.ends_with('\0') &&
                (names.empty() || names.ends_with('\0')));
  while (!names.empty()) {
    container.kernelNames.push_back(names.substr(0, names.find('\0')));
    names.remove_prefix(container.kernelNames.back().size() + 1);
  }
  return container;
}

/// Called for each loaded library until one has the start of `data`, a
/// string_view, which it then ends with that segment.
static int trimToSegment(dl_phdr_info *library, size_t, void *data) {
  auto &memory = *static_cast<std::string_view *>(data);
  for (const auto &segment :
       std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    uintptr_t offset = reinterpret_cast<uintptr_t>(memory.data()) -
                       library->dlpi_addr - segment.p_vaddr;
    if (segment.p_type == PT_LOAD && offset < segment.p_memsz) {
      memory = memory.substr(0, segment.p_memsz - offset);
      return 1;
    }
  }
  return 0;
}

std::optional<Container> Container::readAt(const void *image) {
  constexpr size_t largestImage = size_t(1) << 32;
  std::string_view memory(static_cast<const char *>(image), largestImage);
  dl_iterate_phdr(trimToSegment, &memory);
  return read(memory);
}
