//===- FunctionParser.cpp - Parses kernels and device functions -----------===//

#include "Ptx/FunctionParser.h"

#include "Ptx/OperandParser.h"
#include "Ptx/VariableParser.h"

namespace fuse::sim::ptx {
namespace {

class FunctionParser {
public:
  explicit FunctionParser(Lexer &lexer) : lexer(lexer) {}

  Function parse();

private:
  unsigned declare(Variable variable);
  std::vector<unsigned> parseParameters();
  Dim3 parseExtents();
  void parseTuningDirective();
  void parseBody();
  void parseBodyDirective();
  void parseSourcePosition();
  void parseLabelled(const Token &label);
  void parseStatement();
  Statement &addStatement(std::string_view opcode, unsigned line);

  Lexer &lexer;
  Function function;
  unsigned scope = 0;
  SourcePosition source;
};

} // namespace

unsigned FunctionParser::declare(Variable variable) {
  Scope &current = function.scopes[scope];
  auto &names = variable.rangeSize ? current.registerRanges : current.variables;
  unsigned index = function.variables.size();
  if (!names.emplace(variable.name, index).second)
    rejectPtx(variable.line, "'", variable.name, "' is declared twice");
  function.variables.push_back(std::move(variable));
  return index;
}

std::vector<unsigned> FunctionParser::parseParameters() {
  std::vector<unsigned> parameters;
  if (!lexer.accept("(") || lexer.accept(")"))
    return parameters;
  do {
    if (function.isKernel && !lexer.at(".param"))
      lexer.expected("'.param'");
    parameters.push_back(declare(parseParameter(lexer)));
  } while (lexer.accept(","));
  lexer.expect(")");
  return parameters;
}

Dim3 FunctionParser::parseExtents() {
  Dim3 extents;
  for (uint32_t *extent : {&extents.x, &extents.y, &extents.z}) {
    *extent = parseCount(lexer, UINT16_MAX);
    if (extent == &extents.z || !lexer.accept(","))
      break;
  }
  return extents;
}

void FunctionParser::parseTuningDirective() {
  LaunchBounds &bounds = function.bounds;
  if (lexer.accept(".maxntid"))
    bounds.maxThreads = parseExtents();
  else if (lexer.accept(".reqntid"))
    bounds.requiredThreads = parseExtents();
  else if (lexer.accept(".reqnctapercluster"))
    bounds.requiredCluster = parseExtents();
  else if (lexer.accept(".maxnreg"))
    bounds.maxRegisters = parseCount(lexer, UINT16_MAX);
  else if (lexer.accept(".minnctapersm"))
    bounds.minBlocks = parseCount(lexer, UINT16_MAX);
  else if (lexer.accept(".maxnctapersm") || lexer.accept(".maxclusterrank"))
    parseCount(lexer);
  else if (lexer.accept(".pragma"))
    lexer.skipPast(";");
  else if (!lexer.accept(".noreturn") && !lexer.accept(".explicitcluster"))
    lexer.expected("a function body");
}

void FunctionParser::parseSourcePosition() {
  source.file = parseCount(lexer);
  source.line = parseCount(lexer);
  source.column = parseCount(lexer);
  while (lexer.accept(",")) {
    if (lexer.accept("function_name")) {
      parseScalar(lexer);
      continue;
    }
    lexer.expect("inlined_at");
    for (int field = 0; field < 3; ++field)
      parseCount(lexer);
  }
}

void FunctionParser::parseBodyDirective() {
  if (lexer.accept(".loc")) {
    parseSourcePosition();
  } else if (lexer.accept(".pragma")) {
    lexer.skipPast(";");
  } else if (atVariable(lexer)) {
    for (Variable &variable : parseVariables(lexer))
      declare(std::move(variable));
  } else {
    lexer.expected("an instruction or a declaration");
  }
}

void FunctionParser::parseLabelled(const Token &label) {
  Scope &current = function.scopes[scope];
  if (!current.labels.emplace(label.text, function.statements.size()).second)
    rejectPtx(label.line, "label '", label.text, "' is defined twice");
  if (lexer.accept(".branchtargets")) {
    std::vector<std::string_view> &targets = current.branchTargets[label.text];
    do
      targets.push_back(lexer.expect(Token::Word, "a label"));
    while (lexer.accept(","));
    lexer.expect(";");
  } else if (lexer.accept(".callprototype") || lexer.accept(".calltargets")) {
    // An indirect call is checked against the function that it reaches.
    lexer.skipPast(";");
  }
}

Statement &FunctionParser::addStatement(std::string_view opcode,
                                        unsigned line) {
  return function.statements.emplace_back(
      Statement{opcode, std::nullopt, {}, scope, line, source});
}

void FunctionParser::parseStatement() {
  std::optional<Operand> guard;
  if (lexer.accept("@"))
    guard = parseScalar(lexer);
  Token first = lexer.peek();
  lexer.expect(Token::Word, "an instruction");
  if (!guard && lexer.accept(":"))
    return parseLabelled(first);

  Statement &statement = addStatement(first.text, first.line);
  statement.guard = std::move(guard);
  // Blanks may come between modifiers.
  while (lexer.at(Token::Directive))
    statement.opcode = {first.text.begin(), lexer.take().text.end()};
  if (lexer.accept(";"))
    return;
  do
    statement.operands.push_back(parseOperand(lexer));
  while (lexer.accept(","));
  lexer.expect(";");
}

void FunctionParser::parseBody() {
  while (scope != 0 || !lexer.at("}")) {
    if (lexer.accept("{")) {
      function.scopes.emplace_back().parent = scope;
      scope = function.scopes.size() - 1;
    } else if (lexer.accept("}")) {
      scope = *function.scopes[scope].parent;
    } else if (lexer.at(Token::Directive)) {
      parseBodyDirective();
    } else if (!lexer.accept(";")) {
      parseStatement();
    }
  }
  addStatement("ret", lexer.take().line);
}

Function FunctionParser::parse() {
  function.scopes.emplace_back();
  function.line = lexer.peek().line;
  function.isKernel = lexer.take().text == ".entry";
  if (!function.isKernel)
    function.results = parseParameters();
  function.name = lexer.expect(Token::Word, "a function name");
  function.parameters = parseParameters();
  while (lexer.at(Token::Directive))
    parseTuningDirective();
  if (!lexer.accept(";")) {
    lexer.expect("{");
    function.isDefined = true;
    parseBody();
  }
  return std::move(function);
}

Function parseFunction(Lexer &lexer) { return FunctionParser(lexer).parse(); }

} // namespace fuse::sim::ptx
