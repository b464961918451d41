//===- Kernel.h - A kernel with all that it can call ----------------------===//

#ifndef FUSE_SIM_PROGRAM_KERNEL_H
#define FUSE_SIM_PROGRAM_KERNEL_H

#include "Program/Instruction.h"
#include "Program/RegisterLayout.h"
#include "Program/SpecialRegisters.h"
#include "Ptx/Syntax.h"

namespace fuse::sim {

/// Where an argument or a result of a call is.
struct Slot {
  /// If there is none, the value is in the frame, at `frameOffset`.
  std::optional<Register> reg;
  uint32_t frameOffset = 0;
  uint32_t bytes = 0;
};

/// The kernel's body or a device function. Each has rows of its own in the
/// register file, and a frame in local memory for .local and .param variables.
struct Routine {
  const ptx::Function *syntax = nullptr;
  uint64_t address = 0;
  uint32_t entry = 0;
  uint32_t frameBytes = 0;
  uint32_t frameAlignment = 1;
  /// Holds the local address of the frame.
  Register frame;
  std::vector<Slot> parameters, results;
  /// What a recursive call must save.
  std::vector<Register> registers;
};

struct Kernel {
  struct Parameter {
    uint32_t offset, bytes;
  };

  const ptx::Module *module = nullptr;
  const Chip *chip = nullptr;
  std::vector<Instruction> code;
  /// The first is the kernel's own body.
  std::vector<Routine> routines;
  RegisterLayout registers;
  ptx::NameMap<std::pair<Register, SpecialRegister>> specialRegisters;

  std::vector<Parameter> parameters;
  uint32_t parameterBytes = 0;
  /// With the padding that aligns the dynamic part after it.
  uint32_t staticSharedBytes = 0;
  /// The one attribute that changes after loading, by cuFuncSetAttribute.
  uint32_t maxDynamicSharedBytes = 0;
  /// The largest count of any `setmaxnreg`.
  unsigned largestRegisterRequest = 0;

  std::string_view name() const { return routines.front().syntax->name; }
  const ptx::LaunchBounds &bounds() const {
    return routines.front().syntax->bounds;
  }
  /// What the chip and the kernel's directives allow.
  unsigned maxThreadsPerBlock() const;
  /// The registers that a thread starts with, or 0 if only ptxas knows. It has
  /// no choice in a kernel with `setmaxnreg` and a bound on its registers.
  unsigned entryRegisters() const;
};

} // namespace fuse::sim

#endif // FUSE_SIM_PROGRAM_KERNEL_H
