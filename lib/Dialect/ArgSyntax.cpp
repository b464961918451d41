//===- ArgSyntax.cpp - A FuseArg that a type may follow -------------------===//

#include "ArgSyntax.h"

using namespace mlir;
using namespace mlir::fuse;

Attribute fuse::pairWithType(FuseArg arg, Type type) {
  return ArrayAttr::get(arg.getContext(), {arg, TypeAttr::get(type)});
}

/// Parses `arg`, then `clauses attr-dict`, then `: type`.
static ParseResult parseArgAndType(OpAsmParser &parser, FuseArg &arg,
                                   function_ref<ParseResult()> parseClauses,
                                   NamedAttrList &attributes, Type &type) {
  SMLoc loc = parser.getCurrentLocation();
  Attribute parsed;
  if (parser.parseAttribute(parsed))
    return failure();
  auto pair = dyn_cast<ArrayAttr>(parsed);
  bool hasType = pair && pair.size() == 2 && isa<TypeAttr>(pair[1]);
  arg = dyn_cast<FuseArg>(hasType ? pair[0] : parsed);
  if (!arg)
    return parser.emitError(loc, "expected a FuseArg such as #fuse.input<0>, "
                                 "but got ")
           << parsed;
  if (!hasType)
    return failure(parseClauses() || parser.parseOptionalAttrDict(attributes) ||
                   parser.parseColonType(type));
  type = cast<TypeAttr>(pair[1]).getValue();
  return success();
}

ParseResult
fuse::parseAccess(OpAsmParser &parser, FuseArg &arg, AffineMapAttr &map,
                  SmallVectorImpl<OpAsmParser::UnresolvedOperand> &symbols,
                  NamedAttrList &attributes, Type &type) {
  auto parseClauses = [&]() -> ParseResult {
    if (succeeded(parser.parseOptionalKeyword("at")) &&
        parser.parseAttribute(map))
      return failure();
    return parser.parseOperandList(symbols,
                                   AsmParser::Delimiter::OptionalSquare);
  };
  return parseArgAndType(parser, arg, parseClauses, attributes, type);
}

void fuse::printAccess(OpAsmPrinter &printer, Operation *op, FuseArg arg,
                       AffineMapAttr map, ValueRange symbols, DictionaryAttr,
                       Type type) {
  printer << arg;
  if (map)
    printer << " at " << map;
  if (!symbols.empty())
    printer << " [" << symbols << ']';
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " : " << type;
}

ParseResult fuse::parseTypedArg(OpAsmParser &parser, FuseArg &arg,
                                NamedAttrList &attributes, TypeAttr &type) {
  Type parsed;
  if (parseArgAndType(
          parser, arg, [] { return success(); }, attributes, parsed))
    return failure();
  type = TypeAttr::get(parsed);
  return success();
}

void fuse::printTypedArg(OpAsmPrinter &printer, Operation *op, FuseArg arg,
                         DictionaryAttr attributes, TypeAttr type) {
  printAccess(printer, op, arg, {}, {}, attributes, type.getValue());
}
