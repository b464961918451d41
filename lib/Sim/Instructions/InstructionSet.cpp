//===- InstructionSet.cpp - The table of opcodes --------------------------===//

#include "Instructions/InstructionSet.h"

#include <map>

namespace fuse::sim {

using OpcodeTable = std::multimap<std::string_view, Opcode>;

static OpcodeTable collectOpcodes() {
  OpcodeTable table;
  for (auto family :
       {asyncCopyOpcodes, atomicOpcodes, barrierOpcodes, bitOpcodes,
        callOpcodes, comparisonOpcodes, controlOpcodes, conversionOpcodes,
        floatOpcodes, halfOpcodes, integerOpcodes, loadStoreOpcodes,
        mbarrierOpcodes, mmaOpcodes, moveOpcodes, warpgroupOpcodes,
        warpWideOpcodes})
    for (const Opcode &opcode : family())
      table.emplace(opcode.mnemonic, opcode);
  return table;
}

static Opcode::Domain domainOf(Type type) {
  if (!type.isFloat())
    return Opcode::Integers;
  return type.elementBits == 16 ? Opcode::Halves : Opcode::Floats;
}

Instruction decodeInstruction(const ptx::Statement &statement,
                              Symbols &symbols) {
  static const OpcodeTable table = collectOpcodes();
  Decoder decoder(statement, symbols);
  auto [first, last] = table.equal_range(decoder.mnemonic());
  for (auto entry = first; entry != last; ++entry) {
    const Opcode &opcode = entry->second;
    if (opcode.domain == Opcode::AnyType ||
        opcode.domain == domainOf(decoder.peekType())) {
      opcode.decode(decoder);
      return decoder.finish();
    }
  }
  decoder.reject(first == last ? "unknown instruction" : "unsupported type");
}

} // namespace fuse::sim
