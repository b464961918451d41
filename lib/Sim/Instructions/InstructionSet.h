//===- InstructionSet.h - The table of opcodes ----------------------------===//

#ifndef FUSE_SIM_INSTRUCTIONS_INSTRUCTIONSET_H
#define FUSE_SIM_INSTRUCTIONS_INSTRUCTIONSET_H

#include "Decode/Decoder.h"

#include <span>

namespace fuse::sim {

struct Opcode {
  /// Several families share mnemonics such as `add`, and differ by type.
  enum Domain { AnyType, Integers, Floats, Halves };

  std::string_view mnemonic;
  void (*decode)(Decoder &);
  Domain domain = AnyType;
};

/// Throws an Error that names the statement and its line if it is not valid.
Instruction decodeInstruction(const ptx::Statement &statement,
                              Symbols &symbols);

// Each family is in the file of its name.
std::span<const Opcode> asyncCopyOpcodes();
std::span<const Opcode> atomicOpcodes();
std::span<const Opcode> barrierOpcodes();
std::span<const Opcode> bitOpcodes();
std::span<const Opcode> callOpcodes();
std::span<const Opcode> comparisonOpcodes();
std::span<const Opcode> controlOpcodes();
std::span<const Opcode> conversionOpcodes();
std::span<const Opcode> floatOpcodes();
std::span<const Opcode> halfOpcodes();
std::span<const Opcode> integerOpcodes();
std::span<const Opcode> loadStoreOpcodes();
std::span<const Opcode> mbarrierOpcodes();
std::span<const Opcode> mmaOpcodes();
std::span<const Opcode> moveOpcodes();
std::span<const Opcode> warpgroupOpcodes();
std::span<const Opcode> warpWideOpcodes();

/// Takes over from `cp` once `.async.bulk` is consumed.
void decodeBulkCopy(Decoder &d);

} // namespace fuse::sim

#endif // FUSE_SIM_INSTRUCTIONS_INSTRUCTIONSET_H
