//===- Symbols.cpp - What the names in a function stand for ---------------===//

#include "Decode/Symbols.h"

#include <charconv>

namespace fuse::sim {

template <typename Map, typename Key>
static const typename Map::mapped_type *findIn(const Map &map, const Key &key) {
  auto entry = map.find(key);
  return entry == map.end() ? nullptr : &entry->second;
}

static const ptx::Variable *findInRanges(const ptx::Function &function,
                                         const ptx::Scope &scope,
                                         std::string_view name) {
  // The prefix of a range may itself end in digits.
  for (size_t split = name.find_last_not_of("0123456789") + 1;
       split < name.size(); ++split) {
    const unsigned *index = findIn(scope.registerRanges, name.substr(0, split));
    uint64_t number = UINT64_MAX;
    if (index)
      std::from_chars(name.begin() + split, name.end(), number);
    if (index && number < function.variables[*index].rangeSize)
      return &function.variables[*index];
  }
  return nullptr;
}

const ptx::Variable *findVariable(const ptx::Module &module,
                                  const ptx::Function &function, unsigned scope,
                                  std::string_view name) {
  for (std::optional<unsigned> at = scope; at;
       at = function.scopes[*at].parent) {
    const ptx::Scope &current = function.scopes[*at];
    if (const unsigned *index = findIn(current.variables, name))
      return &function.variables[*index];
    if (const ptx::Variable *range = findInRanges(function, current, name))
      return range;
  }
  return findIn(module.variables, name);
}

void Symbols::place(const ptx::Variable &variable, uint64_t address) {
  addresses[&variable] = address;
}

void Symbols::placeInFrame(const ptx::Variable &variable, uint32_t offset) {
  frameOffsets[&variable] = offset;
}

void Symbols::enter(Routine &routine, unsigned scope) {
  this->routine = &routine;
  this->scope = scope;
}

const ptx::Variable *Symbols::lookUp(std::string_view name) const {
  return findVariable(*kernel.module, *routine->syntax, scope, name);
}

template <typename T>
const T *Symbols::lookUp(ptx::NameMap<T> ptx::Scope::*table,
                         std::string_view name) const {
  const std::vector<ptx::Scope> &scopes = routine->syntax->scopes;
  for (std::optional<unsigned> at = scope; at; at = scopes[*at].parent)
    if (const T *found = findIn(scopes[*at].*table, name))
      return found;
  return nullptr;
}

std::optional<Register> Symbols::findRegister(std::string_view name) {
  const ptx::Variable *variable = lookUp(name);
  if (!variable || variable->space != Space::Reg)
    return std::nullopt;
  auto [entry, isNew] = registers.try_emplace({variable, name});
  if (isNew) {
    entry->second = kernel.registers.allocate(variable->type.bits());
    routine->registers.push_back(entry->second);
  }
  return entry->second;
}

std::optional<Register> Symbols::findSpecialRegister(std::string_view name) {
  SpecialRegister special = SpecialRegister::named(name);
  if (!special)
    return std::nullopt;
  auto [entry, isNew] = kernel.specialRegisters.try_emplace(name);
  if (isNew)
    entry->second = {kernel.registers.allocate(32), special};
  return entry->second.first;
}

std::optional<Address> Symbols::findAddress(std::string_view name) {
  const ptx::Variable *variable = lookUp(name);
  if (const uint32_t *offset = findIn(frameOffsets, variable))
    return Address{routine->frame, *offset, Space::Local};
  const uint64_t *address =
      variable ? findIn(addresses, variable) : findIn(module.functions, name);
  if (!address)
    address = findIn(module.variables, variable);
  if (!address)
    return std::nullopt;
  return Address{kernel.registers.constant(0, 64), *address,
                 variable ? variable->space : Space::Generic};
}

std::optional<Slot> Symbols::findSlot(std::string_view name) {
  if (std::optional<Register> reg = findRegister(name))
    return Slot{reg, 0, (reg->bits + 7u) / 8};
  const ptx::Variable *variable = lookUp(name);
  if (const uint32_t *offset = findIn(frameOffsets, variable))
    return Slot{std::nullopt, *offset, uint32_t(variable->bytes)};
  return std::nullopt;
}

std::optional<uint32_t> Symbols::findLabel(std::string_view name) const {
  if (const unsigned *index = lookUp(&ptx::Scope::labels, name))
    return routine->entry + *index;
  return std::nullopt;
}

const std::vector<std::string_view> *
Symbols::findBranchTargets(std::string_view name) const {
  return lookUp(&ptx::Scope::branchTargets, name);
}

const ptx::Function *Symbols::findFunction(std::string_view name) const {
  return lookUp(name) ? nullptr : findIn(kernel.module->functions, name);
}

Register Symbols::implicitRegister(std::string_view name, unsigned bits) {
  auto [entry, isNew] = implicitRegisters.try_emplace({name, bits});
  if (isNew)
    entry->second = kernel.registers.allocate(bits);
  return entry->second;
}

} // namespace fuse::sim
