//===- KernelBuilder.cpp - Links and decodes one kernel -------------------===//

#include "Load/KernelBuilder.h"

#include "Instructions/InstructionSet.h"
#include "Load/Convergence.h"
#include "Support/Bits.h"

#include <set>

namespace fuse::sim {
namespace {

/// Hands out consecutive aligned offsets, up to a limit.
class Packer {
public:
  Packer(std::string_view what, uint64_t limit, uint64_t start = 0)
      : what(what), limit(limit), start(start), end(start) {}

  uint32_t place(const ptx::Variable &variable) {
    uint64_t offset = alignUp(end, variable.alignment);
    end = offset + variable.bytes;
    if (size() > limit)
      rejectPtx(variable.line, "'", variable.name, "' brings the ", what,
                " to ", size(), " bytes; the limit is ", limit);
    return offset;
  }
  uint64_t size() const { return end - start; }

private:
  std::string_view what;
  uint64_t limit, start, end;
};

class KernelBuilder {
public:
  KernelBuilder(Kernel &kernel, const ModuleAddresses &addresses)
      : kernel(kernel), module(*kernel.module), addresses(addresses),
        symbols(kernel, addresses) {}

  void build(const ptx::Function &entry);

private:
  void reach(const ptx::Function &function);
  void reach(const ptx::Variable &variable);
  void reach(const ptx::Function &user, unsigned scope,
             const ptx::Operand &operand);
  void layOutParameters(const ptx::Function &entry);
  void layOutSharedMemory();
  void layOutFrame(Routine &routine);
  std::vector<Slot> slotsOf(const ptx::Function &function,
                            const std::vector<unsigned> &variables);
  void decodeBody(Routine &routine);

  Kernel &kernel;
  const ptx::Module &module;
  const ModuleAddresses &addresses;
  Symbols symbols;
  std::set<const void *> reached;
  std::vector<const ptx::Variable *> sharedVariables;
};

} // namespace

void KernelBuilder::reach(const ptx::Function &function) {
  if (!function.isDefined || !reached.insert(&function).second)
    return;
  Routine &routine = kernel.routines.emplace_back();
  routine.syntax = &function;
  routine.address = addresses.functions.at(function.name);
}

void KernelBuilder::reach(const ptx::Variable &variable) {
  if (variable.space == Space::Shared && reached.insert(&variable).second)
    sharedVariables.push_back(&variable);
}

void KernelBuilder::reach(const ptx::Function &user, unsigned scope,
                          const ptx::Operand &operand) {
  for (const ptx::Operand &element : operand.elements)
    reach(user, scope, element);
  if (operand.kind != ptx::Operand::Name)
    return;
  if (const ptx::Variable *variable =
          findVariable(module, user, scope, operand.name))
    reach(*variable);
  else if (auto callee = module.functions.find(operand.name);
           callee != module.functions.end() && !callee->second.isKernel)
    reach(callee->second);
}

/// A call through a register has a prototype or a list of targets after its
/// arguments.
static bool isIndirectCall(const ptx::Statement &statement) {
  return statement.opcode.starts_with("call") &&
         statement.operands.size() > 2 &&
         statement.operands.back().kind == ptx::Operand::Name &&
         statement.operands.end()[-2].kind == ptx::Operand::List;
}

void KernelBuilder::layOutParameters(const ptx::Function &entry) {
  Packer packer("parameters", module.version >= 81 ? 32764 : 4352);
  for (unsigned index : entry.parameters) {
    const ptx::Variable &variable = entry.variables[index];
    uint32_t offset = packer.place(variable);
    symbols.place(variable, offset);
    kernel.parameters.push_back({offset, uint32_t(variable.bytes)});
  }
  kernel.parameterBytes = packer.size();
}

void KernelBuilder::layOutSharedMemory() {
  // Only a module for one exact chip may declare more than the default.
  bool isExact = module.target.features == Architecture::Features::Exact;
  Packer packer("static shared memory",
                isExact ? kernel.chip->maxSharedBytes
                        : Chip::defaultSharedBytes,
                Chip::reservedSharedBytes);
  for (const ptx::Variable *variable : sharedVariables)
    if (!variable->isExtern)
      symbols.place(*variable, packer.place(*variable));

  // All extern variables name the start of the dynamic part.
  ptx::Variable dynamic;
  for (const ptx::Variable *variable : sharedVariables)
    if (variable->isExtern && variable->alignment >= dynamic.alignment)
      dynamic = *variable;
  dynamic.bytes = 0;
  uint32_t dynamicStart = packer.place(dynamic);
  for (const ptx::Variable *variable : sharedVariables)
    if (variable->isExtern)
      symbols.place(*variable, dynamicStart);

  kernel.staticSharedBytes = packer.size();
  kernel.maxDynamicSharedBytes =
      Chip::defaultSharedBytes -
      std::min(kernel.staticSharedBytes, Chip::defaultSharedBytes);
}

std::vector<Slot>
KernelBuilder::slotsOf(const ptx::Function &function,
                       const std::vector<unsigned> &variables) {
  std::vector<Slot> slots;
  for (unsigned index : variables) {
    const ptx::Variable &variable = function.variables[index];
    if (variable.rangeSize)
      rejectPtx(variable.line, "a parameter cannot be a range of registers");
    slots.push_back(*symbols.findSlot(variable.name));
  }
  return slots;
}

void KernelBuilder::layOutFrame(Routine &routine) {
  const ptx::Function &function = *routine.syntax;
  Packer packer("local memory", Chip::maxLocalBytes);
  // A kernel's parameters come first, and are not in its frame.
  size_t first = function.isKernel ? function.parameters.size() : 0;
  for (const ptx::Variable &variable :
       std::span(function.variables).subspan(first)) {
    if (variable.space != Space::Local && variable.space != Space::Param)
      continue;
    symbols.placeInFrame(variable, packer.place(variable));
    routine.frameAlignment =
        std::max<uint32_t>(routine.frameAlignment, variable.alignment);
  }
  routine.frameBytes = packer.size();
  if (function.isKernel) {
    routine.frame = kernel.registers.constant(0, 64);
    return;
  }
  routine.frame = routine.registers.emplace_back(kernel.registers.allocate(64));
  symbols.enter(routine, 0);
  routine.parameters = slotsOf(function, function.parameters);
  routine.results = slotsOf(function, function.results);
}

void KernelBuilder::decodeBody(Routine &routine) {
  routine.entry = kernel.code.size();
  for (const ptx::Statement &statement : routine.syntax->statements) {
    symbols.enter(routine, statement.scope);
    kernel.code.push_back(decodeInstruction(statement, symbols));
  }
  rankInstructions(std::span(kernel.code).subspan(routine.entry),
                   routine.entry);
}

void KernelBuilder::build(const ptx::Function &entry) {
  reach(entry);
  // The list grows while it is walked.
  for (size_t next = 0; next < kernel.routines.size();) {
    const ptx::Function &function = *kernel.routines[next++].syntax;
    for (const ptx::Statement &statement : function.statements) {
      for (const ptx::Operand &operand : statement.operands)
        reach(function, statement.scope, operand);
      if (isIndirectCall(statement))
        for (const auto &[name, callee] : module.functions)
          if (!callee.isKernel)
            reach(callee);
    }
  }
  layOutParameters(entry);
  layOutSharedMemory();
  for (Routine &routine : kernel.routines)
    layOutFrame(routine);
  for (Routine &routine : kernel.routines)
    decodeBody(routine);
}

Kernel buildKernel(const ptx::Module &module, const ptx::Function &entry,
                   const ModuleAddresses &addresses, const Chip &chip) {
  Kernel kernel;
  kernel.module = &module;
  kernel.chip = &chip;
  KernelBuilder(kernel, addresses).build(entry);
  return kernel;
}

} // namespace fuse::sim
