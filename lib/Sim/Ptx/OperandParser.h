//===- OperandParser.h - Parses literals and operands ---------------------===//

#ifndef FUSE_SIM_PTX_OPERANDPARSER_H
#define FUSE_SIM_PTX_OPERANDPARSER_H

#include "Ptx/Lexer.h"
#include "Ptx/Syntax.h"

namespace fuse::sim::ptx {

/// Parses an integer literal that is at most \p most.
uint64_t parseCount(Lexer &lexer, uint64_t most = UINT32_MAX);

/// Parses a literal, or a name with an optional offset.
Operand parseScalar(Lexer &lexer);

Operand parseOperand(Lexer &lexer);

/// The bits that \p literal has as a value of \p type, if it can be one.
std::optional<uint64_t> literalBits(const Operand &literal, Type type);

} // namespace fuse::sim::ptx

#endif // FUSE_SIM_PTX_OPERANDPARSER_H
