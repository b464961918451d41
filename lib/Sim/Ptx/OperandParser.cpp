//===- OperandParser.cpp - Parses literals and operands -------------------===//

#include "Ptx/OperandParser.h"

#include "Support/Bits.h"

#include <bit>
#include <charconv>

namespace fuse::sim::ptx {

template <typename T, typename... Base>
static std::optional<T> parseWhole(std::string_view text, Base... base) {
  T value{};
  auto [end, error] = std::from_chars(text.begin(), text.end(), value, base...);
  if (error != std::errc() || end != text.end())
    return std::nullopt;
  return value;
}

/// The letter that follows a leading zero, in lower case.
static char radixLetter(std::string_view text) {
  return text.size() > 2 && text[0] == '0' ? char(text[1] | 0x20) : '\0';
}

static std::optional<uint64_t> parseInteger(std::string_view text) {
  if (text.ends_with('U'))
    text.remove_suffix(1);
  if (radixLetter(text) == 'x')
    return parseWhole<uint64_t>(text.substr(2), 16);
  if (radixLetter(text) == 'b')
    return parseWhole<uint64_t>(text.substr(2), 2);
  return parseWhole<uint64_t>(text, text.starts_with('0') ? 8 : 10);
}

static Operand makeLiteral(Operand::Kind kind, uint64_t bits) {
  Operand literal;
  literal.kind = kind;
  literal.value = bits;
  return literal;
}

static std::optional<Operand> parseNumber(std::string_view text) {
  char radix = radixLetter(text);
  if ((radix == 'f' && text.size() == 10) ||
      (radix == 'd' && text.size() == 18))
    if (auto bits = parseWhole<uint64_t>(text.substr(2), 16))
      return makeLiteral(radix == 'f' ? Operand::Float32 : Operand::Float64,
                         *bits);
  if (auto value = parseInteger(text))
    return makeLiteral(Operand::Integer, *value);
  if (text.find_first_of(".eE") != std::string_view::npos)
    if (auto value = parseWhole<double>(text))
      return makeLiteral(Operand::Float64, std::bit_cast<uint64_t>(*value));
  return std::nullopt;
}

static void negate(Operand &literal) {
  if (literal.kind == Operand::Integer)
    literal.value = -literal.value;
  else
    literal.value ^= uint64_t(1)
                     << (literal.kind == Operand::Float32 ? 31 : 63);
}

static Operand parseLiteral(Lexer &lexer) {
  bool isNegative = lexer.accept("-");
  std::optional<Operand> literal;
  if (lexer.at(Token::Number))
    literal = parseNumber(lexer.peek().text);
  if (!literal)
    lexer.expected("a number");
  lexer.take();
  if (isNegative)
    negate(*literal);
  return *literal;
}

uint64_t parseCount(Lexer &lexer, uint64_t most) {
  std::optional<uint64_t> value = parseInteger(lexer.peek().text);
  if (!value || *value > most)
    lexer.expected(concat("an integer from 0 to ", most));
  lexer.take();
  return *value;
}

static uint64_t parseFactors(Lexer &lexer) {
  uint64_t product = 1;
  while (lexer.accept("*"))
    product *= parseCount(lexer, UINT64_MAX);
  return product;
}

/// Parses what follows the first term of a sum, as in `+ 2*8 - 4` or `+-4`.
static uint64_t parseFurtherTerms(Lexer &lexer) {
  uint64_t sum = 0;
  while (lexer.accept("+") || lexer.at("-")) {
    bool isNegative = lexer.accept("-");
    uint64_t term = parseCount(lexer, UINT64_MAX);
    term *= parseFactors(lexer);
    sum += isNegative ? -term : term;
  }
  return sum;
}

Operand parseScalar(Lexer &lexer) {
  Operand operand;
  if (lexer.accept("WARP_SZ")) {
    operand.value = 32;
  } else if (lexer.at(Token::Number) || lexer.at("-")) {
    operand = parseLiteral(lexer);
  } else {
    operand.kind = Operand::Name;
    operand.negated = lexer.accept("!");
    operand.name = lexer.expect(Token::Word, "an operand");
  }
  if (operand.kind == Operand::Integer)
    operand.value *= parseFactors(lexer);
  if (operand.kind == Operand::Integer || operand.kind == Operand::Name)
    operand.value += parseFurtherTerms(lexer);
  return operand;
}

static Operand parseGroup(Lexer &lexer, Operand::Kind kind,
                          std::string_view closer,
                          Operand (*parseElement)(Lexer &)) {
  Operand group;
  group.kind = kind;
  if (kind == Operand::List && lexer.accept(closer))
    return group;
  do
    group.elements.push_back(parseElement(lexer));
  while (lexer.accept(","));
  lexer.expect(closer);
  return group;
}

static Operand parseScalarOrVector(Lexer &lexer) {
  if (lexer.accept("{"))
    return parseGroup(lexer, Operand::Vector, "}", parseScalar);
  return parseScalar(lexer);
}

Operand parseOperand(Lexer &lexer) {
  if (lexer.accept("["))
    return parseGroup(lexer, Operand::Address, "]", parseScalarOrVector);
  if (lexer.accept("("))
    return parseGroup(lexer, Operand::List, ")", parseScalar);
  Operand first = parseScalarOrVector(lexer);
  if (!lexer.accept("|"))
    return first;
  Operand pair;
  pair.kind = Operand::Pair;
  pair.elements = {std::move(first), parseScalar(lexer)};
  return pair;
}

std::optional<uint64_t> literalBits(const Operand &literal, Type type) {
  if (literal.kind == Operand::Integer) {
    if (type == pred)
      return literal.value != 0;
    if (type.isFloat())
      return std::nullopt;
    return literal.value & lowBits(type.bits());
  }
  unsigned bits = literal.kind == Operand::Float32 ? 32 : 64;
  if (bits == type.bits())
    return literal.value;
  if (type == f64)
    return std::bit_cast<uint64_t>(
        double(std::bit_cast<float>(uint32_t(literal.value))));
  if (type == f32)
    return std::bit_cast<uint32_t>(float(std::bit_cast<double>(literal.value)));
  return std::nullopt;
}

} // namespace fuse::sim::ptx
