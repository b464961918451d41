//===- Parser.h - Parses a PTX module -------------------------------------===//

#ifndef FUSE_SIM_PTX_PARSER_H
#define FUSE_SIM_PTX_PARSER_H

#include "Ptx/Syntax.h"

namespace fuse::sim::ptx {

/// Throws an Error that names the line if \p source is malformed. The result
/// points into \p source.
Module parseModule(std::string_view source);

} // namespace fuse::sim::ptx

#endif // FUSE_SIM_PTX_PARSER_H
