//===- Decoder.cpp - The opcode and its modifiers -------------------------===//

#include "Decode/Decoder.h"

#include "Decode/Symbols.h"

#include <algorithm>

namespace fuse::sim {

static std::vector<std::string_view> splitAtDots(std::string_view text) {
  std::vector<std::string_view> parts;
  while (true) {
    parts.push_back(text.substr(0, text.find_first_of(". \t\r\n")));
    size_t dot = text.find('.');
    if (dot == std::string_view::npos)
      return parts;
    text.remove_prefix(dot + 1);
  }
}

Decoder::Decoder(const ptx::Statement &statement, Symbols &symbols)
    : symbols(symbols), statement(statement),
      modifiers(splitAtDots(statement.opcode)) {
  name = modifiers.front();
  modifiers.erase(modifiers.begin());
  instruction.statement = &statement;
  instruction.guard = statement.guard
                          ? bindValue(*statement.guard, pred, Fit::Exact)
                          : constant(1, pred);
}

Instruction Decoder::finish() {
  if (!modifiers.empty())
    reject("unsupported modifier .", modifiers.front());
  if (hasOperand())
    reject("too many operands");
  instruction.fallsThrough |= statement.guard.has_value();
  return std::move(instruction);
}

void Decoder::rejectBecause(const std::string &reason) const {
  rejectPtx(statement.line, "'", statement.opcode, "': ", reason);
}

void Decoder::requireChip(unsigned version) const {
  if (symbols.kernel.module->target.version < version)
    reject("needs sm_", version, " or later, but the target is ",
           symbols.kernel.module->target);
}

void Decoder::requireExactChip(unsigned version) const {
  Architecture target = symbols.kernel.module->target;
  if (target.version != version ||
      target.features != Architecture::Features::Exact)
    reject("needs sm_", version, "a, but the target is ", target);
}

void Decoder::requireSpecificChip(unsigned version) const {
  Architecture target = symbols.kernel.module->target;
  if (target.version < version ||
      target.features == Architecture::Features::Portable)
    reject("needs sm_", version, "a or the like, but the target is ", target);
}

bool Decoder::accept(std::string_view modifier) {
  auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

void Decoder::expect(std::string_view modifier) { expectOneOf({modifier}); }

std::optional<unsigned> Decoder::acceptOneOf(Names choices) {
  for (const std::string_view &choice : choices)
    if (accept(choice))
      return &choice - choices.begin();
  return std::nullopt;
}

unsigned Decoder::expectOneOf(Names choices) {
  if (std::optional<unsigned> found = acceptOneOf(choices))
    return *found;
  std::string list;
  for (std::string_view choice : choices)
    list += concat(list.empty() ? "." : " or .", choice);
  reject("expected ", list);
}

std::optional<std::string_view>
Decoder::acceptPrefixed(std::string_view prefix) {
  for (std::string_view modifier : modifiers) {
    if (modifier.starts_with(prefix)) {
      accept(modifier);
      return modifier;
    }
  }
  return std::nullopt;
}

Space Decoder::space() {
  for (std::string_view modifier : modifiers) {
    std::optional<Space> space = spaceNamed(modifier);
    if (!space || space == Space::Reg)
      continue;
    if (modifier == "shared::cluster")
      requireChip(90);
    accept(modifier);
    return *space;
  }
  return Space::Generic;
}

Type Decoder::peekType() const {
  for (std::string_view modifier : modifiers)
    if (std::optional<Type> type = Type::named(modifier))
      return *type;
  reject("a type is missing, or is not supported");
}

Type Decoder::type(Types allowed) {
  Type type = peekType();
  auto modifier = std::ranges::find(modifiers, type, Type::named);
  if (std::ranges::find(allowed, type) == allowed.end())
    reject("unsupported type .", *modifier);
  modifiers.erase(modifier);
  return type;
}

void Decoder::setAction(Instruction::Kind kind, Action *action) {
  instruction.kind = kind;
  instruction.action.reset(action);
}

void Decoder::emitNothing() {
  emitPure([](RegisterFile, LaneMask) {});
}

} // namespace fuse::sim
