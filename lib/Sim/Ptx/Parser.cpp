//===- Parser.cpp - Parses a PTX module -----------------------------------===//

#include "Ptx/Parser.h"

#include "Ptx/FunctionParser.h"
#include "Ptx/OperandParser.h"
#include "Ptx/VariableParser.h"

#include <charconv>

namespace fuse::sim::ptx {

/// Removes a decimal number from the front of \p text.
static std::optional<unsigned> consumeNumber(std::string_view &text) {
  uint8_t value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  text = {end, text.end()};
  return error == std::errc() ? std::optional<unsigned>(value) : std::nullopt;
}

static unsigned parseVersion(Lexer &lexer) {
  lexer.expect(".version");
  std::string_view text = lexer.peek().text;
  std::optional<unsigned> major = consumeNumber(text);
  if (!major || text.size() != 2 || text[0] != '.' || text[1] < '0' ||
      text[1] > '9')
    lexer.expected("a version such as 8.0");
  lexer.take();
  return *major * 10 + (text[1] - '0');
}

static Architecture parseTarget(Lexer &lexer) {
  using Features = Architecture::Features;
  lexer.expect(".target");
  std::string_view text = lexer.peek().text;
  std::optional<unsigned> version;
  if (text.starts_with("sm_")) {
    text.remove_prefix(3);
    version = consumeNumber(text);
  }
  if (!version || (!text.empty() && text != "a" && text != "f"))
    lexer.expected("a target such as sm_80");
  lexer.take();
  while (lexer.accept(","))
    lexer.expect(Token::Word, "a target option");
  return {*version, text == "a"   ? Features::Exact
                    : text == "f" ? Features::Family
                                  : Features::Portable};
}

static void parseFile(Lexer &lexer, Module &module) {
  unsigned index = parseCount(lexer);
  // A directory may come first.
  do {
    std::string_view quoted = lexer.expect(Token::String, "a file name");
    module.files[index] = quoted.substr(1, quoted.size() - 2);
  } while (lexer.at(Token::String));
  while (lexer.accept(","))
    parseCount(lexer, UINT64_MAX);
}

static void addFunction(Module &module, Function function) {
  Function &known = module.functions[function.name];
  if (known.isDefined && function.isDefined)
    rejectPtx(function.line, "'", function.name, "' is defined twice");
  if (!known.isDefined)
    known = std::move(function);
}

static void addVariable(Module &module, Variable variable) {
  if (variable.space != Space::Global && variable.space != Space::Const &&
      variable.space != Space::Shared)
    rejectPtx(variable.line, "a .", nameOf(variable.space),
              " variable must be inside a function");
  auto [known, isNew] = module.variables.emplace(variable.name, variable);
  if (isNew || variable.isExtern)
    return;
  if (!known->second.isExtern)
    rejectPtx(variable.line, "'", variable.name, "' is defined twice");
  known->second = std::move(variable);
}

static void parseDeclaration(Lexer &lexer, Module &module) {
  bool isExtern = lexer.at(".extern");
  if (isExtern || lexer.at(".visible") || lexer.at(".weak") ||
      lexer.at(".common"))
    lexer.take();
  if (lexer.at(".entry") || lexer.at(".func"))
    return addFunction(module, parseFunction(lexer));
  if (!atVariable(lexer))
    lexer.expected("a function or a variable");
  for (Variable &variable : parseVariables(lexer)) {
    variable.isExtern = isExtern;
    addVariable(module, std::move(variable));
  }
}

Module parseModule(std::string_view source) {
  Lexer lexer(source);
  Module module;
  module.version = parseVersion(lexer);
  module.target = parseTarget(lexer);
  lexer.expect(".address_size");
  lexer.expect("64");
  while (!lexer.at(Token::End)) {
    if (lexer.accept(".file"))
      parseFile(lexer, module);
    else if (lexer.accept(".section"))
      lexer.skipPast("}");
    else if (lexer.accept(".pragma"))
      lexer.skipPast(";");
    else
      parseDeclaration(lexer, module);
  }
  return module;
}

} // namespace fuse::sim::ptx
