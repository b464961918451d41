//===- DecoderOperands.cpp - Binding operands to registers ----------------===//

#include "Decode/Decoder.h"

#include "Decode/Symbols.h"
#include "Memory/AddressSpace.h"
#include "Ptx/OperandParser.h"

namespace fuse::sim {

using ptx::Operand;

size_t Decoder::countOperandsLeft() const {
  return statement.operands.size() - nextOperand;
}

const Operand &Decoder::peekOperand() const {
  if (!hasOperand())
    reject("too few operands");
  return statement.operands[nextOperand];
}

const Operand &Decoder::takeOperand() {
  const Operand &operand = peekOperand();
  ++nextOperand;
  return operand;
}

bool Decoder::atVector() const { return peekOperand().kind == Operand::Vector; }

bool Decoder::atPredicate() {
  std::optional<Register> reg = symbols.findRegister(peekOperand().name);
  return reg && reg->isPredicate();
}

Register Decoder::constant(uint64_t value, Type type) {
  return symbols.kernel.registers.constant(value, type.bits());
}

Register Decoder::checkFit(Register reg, const Operand &operand, Type type,
                           Fit fit) const {
  if (reg.bits != type.bits() && (fit == Fit::Exact || reg.bits < type.bits()))
    reject("'", operand.name, "' has ", reg.bits, " bits where ", type.bits(),
           " are needed");
  if (operand.value || (operand.negated && !reg.isPredicate()))
    reject("'", operand.name, "' cannot be part of an expression");
  reg.negated = operand.negated;
  return reg;
}

std::optional<Address> Decoder::bindSymbol(const Operand &operand) {
  std::optional<Address> address = symbols.findAddress(operand.name);
  if (address)
    address->offset += operand.value;
  return address;
}

Register Decoder::bindValue(const Operand &operand, Type type, Fit fit) {
  if (operand.isLiteral()) {
    if (std::optional<uint64_t> bits = ptx::literalBits(operand, type))
      return constant(*bits, type);
    reject("a literal does not have the instruction's type");
  }
  if (operand.kind == Operand::Vector && operand.elements.size() == 1)
    return bindValue(operand.elements.front(), type, fit);
  if (operand.kind != Operand::Name)
    reject("expected a register or a literal");
  if (std::optional<Register> reg = symbols.findRegister(operand.name))
    return checkFit(*reg, operand, type, fit);
  if (std::optional<Register> reg = symbols.findSpecialRegister(operand.name)) {
    if (operand.name.find("cluster") != std::string_view::npos)
      requireChip(90);
    return checkFit(*reg, operand, type, type == pred ? fit : Fit::OrWider);
  }
  std::optional<Address> symbol = bindSymbol(operand);
  if (symbol && symbol->space != Space::Local && type.bits() >= 32)
    return constant(symbol->offset, type);
  reject("'", operand.name, "' is not a declared register");
}

Register Decoder::bindInput(const Operand &operand, Type type, Fit fit) {
  Register reg = bindValue(operand, type, fit);
  reg.bits = type.bits();
  return instruction.inputs.emplace_back(reg);
}

Register Decoder::bindResult(const Operand &operand, Type type, Fit fit) {
  if (operand.kind == Operand::Vector && operand.elements.size() == 1)
    return bindResult(operand.elements.front(), type, fit);
  if (operand.kind != Operand::Name || operand.negated)
    reject("a result must be a register");
  if (operand.name == "_")
    return symbols.implicitRegister("_", type.bits());
  std::optional<Register> reg = symbols.findRegister(operand.name);
  if (!reg)
    reject("'", operand.name, "' is not a declared register");
  return instruction.results.emplace_back(checkFit(*reg, operand, type, fit));
}

Register Decoder::result(Type type, Fit fit) {
  return bindResult(takeOperand(), type, fit);
}

Register Decoder::input(Type type, Fit fit) {
  return bindInput(takeOperand(), type, fit);
}

std::pair<Register, Register> Decoder::resultAndPredicate(Type type) {
  const Operand &operand = takeOperand();
  if (operand.kind != Operand::Pair)
    return {bindResult(operand, type), symbols.implicitRegister("_", 1)};
  return {bindResult(operand.elements[0], type),
          bindResult(operand.elements[1], pred)};
}

std::vector<const Operand *> Decoder::takeElements(unsigned count) {
  const Operand &operand = takeOperand();
  std::vector<const Operand *> elements;
  if (operand.kind != Operand::Vector)
    elements.push_back(&operand);
  else
    for (const Operand &element : operand.elements)
      elements.push_back(&element);
  if (elements.size() != count)
    reject("operand ", nextOperand, " has ", elements.size(),
           " elements where ", count, " are needed");
  return elements;
}

std::vector<Register> Decoder::results(Type type, unsigned count, Fit fit) {
  std::vector<Register> registers;
  for (const Operand *element : takeElements(count))
    registers.push_back(bindResult(*element, type, fit));
  return registers;
}

std::vector<Register> Decoder::inputs(Type type, unsigned count, Fit fit) {
  std::vector<Register> registers;
  for (const Operand *element : takeElements(count))
    registers.push_back(bindInput(*element, type, fit));
  return registers;
}

std::vector<Register> Decoder::payload(Type type, unsigned count, Fit fit) {
  std::vector<Register> registers = inputs(type, count, fit);
  instruction.inputs.resize(instruction.inputs.size() - count);
  instruction.payload.insert(instruction.payload.end(), registers.begin(),
                             registers.end());
  return registers;
}

int64_t Decoder::literal(int64_t least, int64_t most) {
  const Operand &operand = takeOperand();
  auto value = int64_t(operand.value);
  if (operand.kind != Operand::Integer || value < least || value > most)
    reject("operand ", nextOperand, " must be a literal from ", least, " to ",
           most);
  return value;
}

Address Decoder::bindAddress(const Operand &operand, Space space) {
  if (operand.kind == Operand::Integer)
    return {constant(0, b64), operand.value, space};
  if (std::optional<Address> symbol = bindSymbol(operand)) {
    if (space == Space::Generic)
      return {symbol->base, symbol->offset + windowOf(symbol->space), space};
    // The .param variables of calls live in the frame.
    if (symbol->space != space &&
        (space != Space::Param || symbol->space != Space::Local))
      reject("'", operand.name, "' is not in the .", nameOf(space), " space");
    return *symbol;
  }
  std::optional<Register> base = symbols.findRegister(operand.name);
  if (!base || base->bits < 32)
    reject("'", operand.name, "' is not a variable or an address register");
  if (space == Space::Param && !symbols.currentRoutine().syntax->isKernel)
    space = Space::Local;
  return {instruction.inputs.emplace_back(*base), operand.value, space};
}

Address Decoder::address(Space space) {
  const Operand &operand = takeOperand();
  if (operand.kind != Operand::Address || operand.elements.size() != 1)
    reject("operand ", nextOperand, " must be an address in brackets");
  return bindAddress(operand.elements.front(), space);
}

Address Decoder::addressOfSomeLanes(Space space) {
  size_t inputCount = instruction.inputs.size();
  Address result = address(space);
  instruction.inputs.resize(inputCount);
  instruction.payload.push_back(result.base);
  return result;
}

Register Decoder::members() {
  instruction.gather = Instruction::Gather::Members;
  return instruction.members = input(b32);
}

} // namespace fuse::sim
