//===- ArgSyntax.h - A FuseArg that a type may follow -----------*- C++ -*-===//
//
// MLIR's parser takes a `: type` after any dialect attribute as part of that
// attribute, so an op's own format never sees the type in `#fuse.input<0> :
// f32`. The dialect hands it back instead, and these directives pick it up.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_ARGSYNTAX_H
#define FUSE_DIALECT_ARGSYNTAX_H

#include "fuse-mlir/Dialect/FuseAttrs.h"

#include "mlir/IR/OpImplementation.h"

namespace mlir::fuse {

/// What the dialect's parser gives for `arg : type`.
Attribute pairWithType(FuseArg arg, Type type);

/// `arg (at map)? ([symbols])? attr-dict : type`
ParseResult
parseAccess(OpAsmParser &parser, FuseArg &arg, AffineMapAttr &map,
            SmallVectorImpl<OpAsmParser::UnresolvedOperand> &symbols,
            NamedAttrList &attributes, Type &type);
void printAccess(OpAsmPrinter &printer, Operation *op, FuseArg arg,
                 AffineMapAttr map, ValueRange symbols, DictionaryAttr,
                 Type type);

/// `arg attr-dict : type`
ParseResult parseTypedArg(OpAsmParser &parser, FuseArg &arg,
                          NamedAttrList &attributes, TypeAttr &type);
void printTypedArg(OpAsmPrinter &printer, Operation *op, FuseArg arg,
                   DictionaryAttr, TypeAttr type);

} // namespace mlir::fuse

#endif // FUSE_DIALECT_ARGSYNTAX_H
