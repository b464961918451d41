//===- VariableParser.cpp - Parses declarations of variables --------------===//

#include "Ptx/VariableParser.h"

#include "Ptx/OperandParser.h"

#include <bit>

namespace fuse::sim::ptx {

/// Keeps every sum of sizes far from overflow.
static constexpr uint64_t maxVariableBytes = uint64_t(1) << 36;
static constexpr uint64_t maxAlignment = 1 << 16;

bool atVariable(const Lexer &lexer) {
  return lexer.at(Token::Directive) && spaceNamed(lexer.peek().text.substr(1));
}

static uint64_t parseAlignment(Lexer &lexer) {
  unsigned line = lexer.peek().line;
  uint64_t alignment = parseCount(lexer, maxAlignment);
  if (!std::has_single_bit(alignment))
    rejectPtx(line, "an alignment must be a power of two");
  return alignment;
}

/// `.ptr .global .align 16` describes what a parameter points to.
static void skipPointeeAttributes(Lexer &lexer) {
  if (atVariable(lexer))
    lexer.take();
  if (lexer.accept(".align"))
    parseAlignment(lexer);
}

static Type parseType(Lexer &lexer, Space space) {
  std::optional<Type> type = Type::named(lexer.peek().text.substr(1));
  if (!type || (type->bytes() == 0 && (*type != pred || space != Space::Reg)))
    lexer.expected("a type");
  lexer.take();
  return *type;
}

/// Parses all that comes before the first name.
static Variable parseAttributes(Lexer &lexer) {
  if (!atVariable(lexer))
    lexer.expected("a state space");
  Variable variable;
  variable.line = lexer.peek().line;
  variable.space = *spaceNamed(lexer.take().text.substr(1));
  uint64_t vectorSize = 1;
  while (lexer.at(Token::Directive)) {
    if (lexer.accept(".align"))
      variable.alignment = parseAlignment(lexer);
    else if (lexer.accept(".ptr"))
      skipPointeeAttributes(lexer);
    else if (lexer.accept(".attribute"))
      lexer.skipPast(")");
    else if (lexer.at(".v2") || lexer.at(".v4"))
      vectorSize = lexer.take().text.back() - '0';
    else
      variable.type = parseType(lexer, variable.space);
  }
  if (variable.type.bits() == 0)
    lexer.expected("a type");
  if (variable.space == Space::Reg && vectorSize > 1)
    rejectPtx(variable.line, "vector registers are not supported");
  variable.bytes = variable.type.bytes() * vectorSize;
  variable.alignment = std::max(variable.alignment, variable.bytes);
  return variable;
}

/// Parses the name and the extents. `name[]` leaves a size of zero.
static void parseDeclarator(Lexer &lexer, Variable &variable) {
  variable.name = lexer.expect(Token::Word, "a name");
  if (variable.space == Space::Reg) {
    if (lexer.accept("<")) {
      variable.rangeSize = parseCount(lexer);
      lexer.expect(">");
    }
    return;
  }
  while (lexer.accept("[")) {
    uint64_t most = maxVariableBytes / std::max<uint64_t>(variable.bytes, 1);
    variable.bytes *= lexer.at("]") ? 0 : parseCount(lexer, most);
    lexer.expect("]");
  }
}

/// Parses a literal or an address. Variables that can be pointed to from here
/// have the same address in their own space and in the generic one.
static Operand parseInitialValue(Lexer &lexer) {
  if (!lexer.accept("generic"))
    return parseScalar(lexer);
  lexer.expect("(");
  Operand address = parseScalar(lexer);
  lexer.expect(")");
  if (lexer.accept("+") || lexer.at("-"))
    address.value += parseScalar(lexer).value;
  return address;
}

static Initializer parseInitializer(Lexer &lexer) {
  Operand first = parseInitialValue(lexer);
  if (first.kind != Operand::Integer || first.value == 0 || !lexer.accept("("))
    return {first};
  Initializer masked{parseInitialValue(lexer), first.value};
  lexer.expect(")");
  return masked;
}

static void parseInitializers(Lexer &lexer, Variable &variable) {
  if (variable.space != Space::Global && variable.space != Space::Const)
    rejectPtx(variable.line, "a .", nameOf(variable.space),
              " variable cannot have an initial value");
  size_t depth = 0;
  bool isNested = false;
  do {
    while (lexer.accept("{"))
      isNested |= ++depth > 1;
    variable.initializers.push_back(parseInitializer(lexer));
    while (depth && lexer.accept("}"))
      --depth;
  } while (depth && lexer.accept(","));
  if (depth)
    lexer.expected("',' or '}'");

  uint64_t given = variable.initializers.size() * variable.type.bytes();
  if (variable.bytes == 0)
    variable.bytes = given;
  if (given > variable.bytes)
    rejectPtx(variable.line, "'", variable.name, "' has too many values");
  if (isNested && given < variable.bytes)
    rejectPtx(variable.line, "nested initial values must fill their array");
}

Variable parseParameter(Lexer &lexer) {
  if (!lexer.at(".param") && !lexer.at(".reg"))
    lexer.expected("a parameter");
  Variable variable = parseAttributes(lexer);
  parseDeclarator(lexer, variable);
  return variable;
}

std::vector<Variable> parseVariables(Lexer &lexer) {
  const Variable common = parseAttributes(lexer);
  std::vector<Variable> variables;
  do {
    Variable &variable = variables.emplace_back(common);
    parseDeclarator(lexer, variable);
    if (lexer.accept("="))
      parseInitializers(lexer, variable);
  } while (lexer.accept(","));
  lexer.expect(";");
  return variables;
}

} // namespace fuse::sim::ptx
