//===- Module.h - A module that is loaded into device memory --------------===//

#ifndef FUSE_SIM_LOAD_MODULE_H
#define FUSE_SIM_LOAD_MODULE_H

#include "Decode/Symbols.h"
#include "Memory/DeviceMemory.h"

namespace fuse::sim {

class Module {
public:
  /// Parses and decodes \p text, and gives its variables device memory. With a
  /// null \p chip, it gets the oldest one that runs it.
  Module(std::string text, DeviceMemory &memory, const Chip *chip);

  /// These return null for an unknown name.
  Kernel *findKernel(std::string_view name);
  const Region *findGlobal(std::string_view name) const;

  ptx::NameMap<Kernel> &allKernels() { return kernels; }

private:
  struct Release {
    DeviceMemory *memory;
    void operator()(const Region *region) const { memory->free(region->base); }
  };

  void allocate(const ptx::Variable &variable, DeviceMemory &memory);
  void initialize(const ptx::Variable &variable, const Region &region) const;
  uint64_t evaluate(const ptx::Operand &value,
                    const ptx::Variable &variable) const;

  const std::string text;
  const ptx::Module syntax;
  ModuleAddresses addresses;
  std::map<const ptx::Variable *, std::unique_ptr<const Region, Release>>
      regions;
  uint64_t constantBytes = 0;
  ptx::NameMap<Kernel> kernels;
};

} // namespace fuse::sim

#endif // FUSE_SIM_LOAD_MODULE_H
