//===- FunctionParser.h - Parses kernels and device functions -------------===//

#ifndef FUSE_SIM_PTX_FUNCTIONPARSER_H
#define FUSE_SIM_PTX_FUNCTIONPARSER_H

#include "Ptx/Lexer.h"
#include "Ptx/Syntax.h"

namespace fuse::sim::ptx {

/// Parses a declaration or definition, from its `.entry` or `.func` on.
Function parseFunction(Lexer &lexer);

} // namespace fuse::sim::ptx

#endif // FUSE_SIM_PTX_FUNCTIONPARSER_H
