//===- Symbols.h - What the names in a function stand for -----------------===//

#ifndef FUSE_SIM_DECODE_SYMBOLS_H
#define FUSE_SIM_DECODE_SYMBOLS_H

#include "Program/Kernel.h"

namespace fuse::sim {

/// The device addresses of a module's variables and functions.
struct ModuleAddresses {
  std::map<const ptx::Variable *, uint64_t> variables;
  ptx::NameMap<uint64_t> functions;
};

/// Finds what \p name means in \p scope of \p function, or else in the module.
/// For `%r7` that may be the declaration `%r<10>`.
const ptx::Variable *findVariable(const ptx::Module &module,
                                  const ptx::Function &function, unsigned scope,
                                  std::string_view name);

/// Binds names to registers and addresses while one kernel is decoded.
class Symbols {
public:
  Symbols(Kernel &kernel, const ModuleAddresses &module)
      : kernel(kernel), module(module) {}

  /// Records the address of a variable within its own state space.
  void place(const ptx::Variable &variable, uint64_t address);
  /// Records the offset of a variable within its routine's frame.
  void placeInFrame(const ptx::Variable &variable, uint32_t offset);

  /// Makes the later look-ups start from \p scope of \p routine.
  void enter(Routine &routine, unsigned scope);
  const Routine &currentRoutine() const { return *routine; }

  std::optional<Register> findRegister(std::string_view name);
  std::optional<Register> findSpecialRegister(std::string_view name);
  std::optional<Address> findAddress(std::string_view name);
  std::optional<Slot> findSlot(std::string_view name);
  std::optional<uint32_t> findLabel(std::string_view name) const;
  const std::vector<std::string_view> *
  findBranchTargets(std::string_view name) const;
  const ptx::Function *findFunction(std::string_view name) const;

  /// A register that PTX implies, such as the carry flag or the sink `_`.
  Register implicitRegister(std::string_view name, unsigned bits);

  Kernel &kernel;

private:
  const ptx::Variable *lookUp(std::string_view name) const;
  template <typename T>
  const T *lookUp(ptx::NameMap<T> ptx::Scope::*table,
                  std::string_view name) const;

  const ModuleAddresses &module;
  Routine *routine = nullptr;
  unsigned scope = 0;
  std::map<const ptx::Variable *, uint64_t> addresses;
  std::map<const ptx::Variable *, uint32_t> frameOffsets;
  std::map<std::pair<const ptx::Variable *, std::string_view>, Register>
      registers;
  std::map<std::pair<std::string_view, unsigned>, Register> implicitRegisters;
};

} // namespace fuse::sim

#endif // FUSE_SIM_DECODE_SYMBOLS_H
