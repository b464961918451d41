//===- Module.cpp - A module that is loaded into device memory ------------===//

#include "Load/Module.h"

#include "Load/KernelBuilder.h"
#include "Ptx/OperandParser.h"
#include "Ptx/Parser.h"

namespace fuse::sim {

static const Chip &chooseChip(Architecture target, const Chip *chip) {
  if (chip && !chip->canRun(target))
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "a module for ", target,
         " cannot run on ", chip->name);
  if (!chip)
    chip = Chip::oldestFor(target);
  if (!chip)
    fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "a module for ", target,
         " runs on none of ", Chip::allNames());
  return *chip;
}

Module::Module(std::string source, DeviceMemory &memory, const Chip *chip)
    : text(std::move(source)), syntax(ptx::parseModule(text)) {
  const Chip &chosen = chooseChip(syntax.target, chip);
  for (const auto &[name, variable] : syntax.variables)
    allocate(variable, memory);
  for (const auto &[name, function] : syntax.functions) {
    uint64_t address = firstFunctionAddress + 16 * addresses.functions.size();
    addresses.functions[name] = address;
    for (const ptx::Variable &variable : function.variables)
      allocate(variable, memory);
  }
  for (const auto &[variable, region] : regions)
    initialize(*variable, *region);
  for (const auto &[name, function] : syntax.functions)
    if (function.isKernel && function.isDefined)
      kernels.emplace(name, buildKernel(syntax, function, addresses, chosen));
}

void Module::allocate(const ptx::Variable &variable, DeviceMemory &memory) {
  bool isConstant = variable.space == Space::Const;
  if (variable.isExtern || (!isConstant && variable.space != Space::Global))
    return;
  if (isConstant)
    constantBytes += variable.bytes;
  if (constantBytes > Chip::maxConstantBytes)
    rejectPtx(variable.line, "the module has more than ",
              Chip::maxConstantBytes, " bytes of constants");
  const Region &region = memory.allocate(
      std::max<uint64_t>(variable.bytes, 1),
      isConstant ? DeviceMemory::Kind::Constant : DeviceMemory::Kind::Variable,
      variable.alignment);
  regions.try_emplace(&variable, &region, Release{&memory});
  addresses.variables[&variable] = region.base;
}

uint64_t Module::evaluate(const ptx::Operand &value,
                          const ptx::Variable &variable) const {
  if (value.isLiteral()) {
    if (std::optional<uint64_t> bits = ptx::literalBits(value, variable.type))
      return *bits;
    rejectPtx(variable.line, "a value of '", variable.name,
              "' has another type");
  }
  if (const Region *region = findGlobal(value.name))
    return region->base + value.value;
  if (addresses.functions.contains(value.name))
    return addresses.functions.at(value.name);
  rejectPtx(variable.line, "'", value.name,
            "' is not a global variable or a function");
}

void Module::initialize(const ptx::Variable &variable,
                        const Region &region) const {
  region.start.clear(region.size);
  Location next = region.start;
  for (const auto &[value, mask] : variable.initializers) {
    uint64_t bits =
        (evaluate(value, variable) & mask) >> std::countr_zero(mask);
    next.assign(&bits, variable.type.bytes());
    next = next + variable.type.bytes();
  }
}

Kernel *Module::findKernel(std::string_view name) {
  auto kernel = kernels.find(name);
  return kernel == kernels.end() ? nullptr : &kernel->second;
}

const Region *Module::findGlobal(std::string_view name) const {
  auto variable = syntax.variables.find(name);
  if (variable == syntax.variables.end())
    return nullptr;
  auto region = regions.find(&variable->second);
  return region == regions.end() ? nullptr : region->second.get();
}

} // namespace fuse::sim
