//===- LayoutSyntax.cpp - Parsing and printing #fuse.tiled ----------------===//
//
//     tiled  ::= `<` name `>`
//              | `<` `tiles` `=` `[` list* `]` `,` `warp_dims` `=` digits `,`
//                    `lane_dims` `=` digits
//                    (`,` `vector_dim` `=` (position | list))? `>`
//     digits ::= `[` (position | `replicated` size)* `]`
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/LayoutAttrs.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace mlir::fuse;

static ParseResult parseKey(AsmParser &parser, StringRef key) {
  return failure(parser.parseKeyword(key) || parser.parseEqual());
}

static ParseResult parseList(AsmParser &parser, Tiling::Dims &list) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
    return parser.parseInteger(list.emplace_back());
  });
}

static ParseResult parseDigits(AsmParser &parser, StringRef key,
                               Tiling::Dims &digits) {
  auto parseDigit = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    bool isReplicated = succeeded(parser.parseOptionalKeyword("replicated"));
    int64_t &digit = digits.emplace_back();
    if (parser.parseInteger(digit))
      return failure();
    if (isReplicated ? digit > 0 : digit < 0)
      return success();
    return parser.emitError(loc, "expected a negative position, or "
                                 "'replicated' and a positive size");
  };
  return failure(
      parser.parseComma() || parseKey(parser, key) ||
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseDigit));
}

static ParseResult parseVectorDims(AsmParser &parser, Tiling::Dims &dims) {
  if (failed(parser.parseOptionalComma()))
    return success();
  if (parseKey(parser, "vector_dim"))
    return failure();
  int64_t position = 0;
  OptionalParseResult single = parser.parseOptionalInteger(position);
  if (!single.has_value())
    return parseList(parser, dims);
  dims.push_back(position);
  return *single;
}

static ParseResult parseTiling(AsmParser &parser, Tiling &tiling) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef word;
  if (parser.parseKeyword(&word))
    return failure();
  if (word == "tiles")
    return failure(
        parser.parseEqual() ||
        parser.parseCommaSeparatedList(
            AsmParser::Delimiter::Square,
            [&] { return parseList(parser, tiling.tiles.emplace_back()); }) ||
        parseDigits(parser, "warp_dims", tiling.warpDims) ||
        parseDigits(parser, "lane_dims", tiling.laneDims) ||
        parseVectorDims(parser, tiling.vectorDims));

  std::optional<Tiling> named = Tiling::lookUp(word);
  if (!named)
    return parser.emitError(loc, "unknown layout '")
           << word
           << "'; expected 'tiles = ...' or a name such as wgmma, mma_acc_2x2 "
              "or mma_lhs_16bit_4x1";
  tiling = std::move(*named);
  return success();
}

Attribute TiledLayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  Tiling tiling;
  if (parser.parseLess() || parseTiling(parser, tiling) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<TiledLayoutAttr>(loc, parser.getContext(), tiling);
}

static void printDigits(AsmPrinter &printer, ArrayRef<int64_t> digits) {
  printer << '[';
  llvm::interleaveComma(digits, printer, [&](int64_t digit) {
    printer << (digit > 0 ? "replicated " : "") << digit;
  });
  printer << ']';
}

void TiledLayoutAttr::print(AsmPrinter &printer) const {
  const Tiling &tiling = getTiling();
  if (std::string name = tiling.getName(); !name.empty()) {
    printer << '<' << name << '>';
    return;
  }
  printer << "<tiles = [";
  llvm::interleaveComma(tiling.tiles, printer, [&](ArrayRef<int64_t> tile) {
    printer << '[' << tile << ']';
  });
  printer << "], warp_dims = ";
  printDigits(printer, tiling.warpDims);
  printer << ", lane_dims = ";
  printDigits(printer, tiling.laneDims);
  if (tiling.vectorDims.size() == 1)
    printer << ", vector_dim = " << tiling.vectorDims.front();
  else if (!tiling.vectorDims.empty())
    printer << ", vector_dim = [" << ArrayRef(tiling.vectorDims) << ']';
  printer << '>';
}
