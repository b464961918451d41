//===- VariableParser.h - Parses declarations of variables ----------------===//

#ifndef FUSE_SIM_PTX_VARIABLEPARSER_H
#define FUSE_SIM_PTX_VARIABLEPARSER_H

#include "Ptx/Lexer.h"
#include "Ptx/Syntax.h"

namespace fuse::sim::ptx {

/// Whether the next token is a state space, which starts a declaration.
bool atVariable(const Lexer &lexer);

/// Parses one parameter, such as `.param .align 8 .b8 name[16]`.
Variable parseParameter(Lexer &lexer);

/// Parses a declaration of one or more variables, with its semicolon.
std::vector<Variable> parseVariables(Lexer &lexer);

} // namespace fuse::sim::ptx

#endif // FUSE_SIM_PTX_VARIABLEPARSER_H
