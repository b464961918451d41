//===- TileOps.cpp - Registration of the tile ops -------------------------===//
//
// Holds the generated code of every tile op. Verifiers are in one file for each
// family.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/OpImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fuse;

bool fuse::isTileElement(Type type) {
  if (!type.isSignlessIntOrFloat())
    return type.isIndex();
  return llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                            type.getIntOrFloatBitWidth()) &&
         !type.isTF32();
}

bool fuse::isTile(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape() &&
         !llvm::is_contained(tensor.getShape(), 0) &&
         isTileElement(tensor.getElementType());
}

int64_t fuse::getLayoutWarps(Operation *op) {
  return getNumWarps(op).value_or(warpsPerWarpgroup);
}

bool fuse::layoutsAgree(Operation *op, Value a, Value b) {
  auto first = cast<RankedTensorType>(a.getType());
  auto second = cast<RankedTensorType>(b.getType());
  return first.getEncoding() == second.getEncoding() ||
         haveSameLayout(first, second, getLayoutWarps(op));
}

/// Code grows with the slots, and a thread has only 255 registers for them.
static constexpr int64_t maxSlots = 4096;

static LogicalResult requireLayout(Operation *op, TensorType type) {
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!isTile(type) || !isLayoutAttr(tile.getEncoding())) {
    InFlightDiagnostic error = op->emitOpError("defines ")
                               << type << ", which is not a tile with a layout";
    if (isTile(type))
      error.attachNote()
          << "run fuse-infer-layouts and fuse-insert-layout-casts first";
    return error;
  }
  Layout layout = getLayout(tile, getLayoutWarps(op));
  if (layout.getNumSlots() <= maxSlots)
    return success();
  InFlightDiagnostic error = op->emitOpError("gives each thread ")
                             << layout.getNumSlots() << " elements of "
                             << tile.dropEncoding() << ", past the limit of "
                             << maxSlots;
  error.attachNote() << layout.getNumElements() << " elements * "
                     << layout.getReplication() << " holders / "
                     << layout.getNumThreads()
                     << " threads = " << layout.getNumSlots()
                     << "; use a smaller tile, more warps, or sizes that the "
                        "threads divide";
  return error;
}

LogicalResult fuse::requireLayouts(Operation *scope) {
  DenseSet<std::pair<Type, int64_t>> seen;
  WalkResult walk = scope->walk([&](Operation *op) {
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      llvm::append_range(types, region.getArgumentTypes());
    for (Type type : types)
      if (auto tensor = dyn_cast<TensorType>(type);
          tensor && seen.insert({type, getLayoutWarps(op)}).second &&
          failed(requireLayout(op, tensor)))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

static ParseResult parseKind(OpAsmParser &parser,
                             vector::CombiningKindAttr &kind) {
  if (failed(parser.parseOptionalLess()))
    return success();
  auto parsed = FieldParser<vector::CombiningKind>::parse(parser);
  if (failed(parsed))
    return failure();
  kind = vector::CombiningKindAttr::get(parser.getContext(), *parsed);
  return parser.parseGreater();
}

static void printKind(OpAsmPrinter &printer, Operation *,
                      vector::CombiningKindAttr kind) {
  if (kind)
    printer << " <" << vector::stringifyCombiningKind(kind.getValue()) << '>';
}

#define GET_TYPEDEF_CLASSES
#include "fuse-mlir/Dialect/FuseTypes.cpp.inc"

Type FuseDialect::parseType(DialectAsmParser &parser) const {
  SMLoc loc = parser.getCurrentLocation();
  StringRef mnemonic;
  Type type;
  if (!generatedTypeParser(parser, &mnemonic, type).has_value())
    parser.emitError(loc) << "the fuse dialect has no type '" << mnemonic
                          << "'";
  return type;
}

void FuseDialect::printType(Type type, DialectAsmPrinter &printer) const {
  std::ignore = generatedTypePrinter(type, printer);
}

void FuseDialect::registerTileOps() {
  addTypes<AccumulatorType>();
  addOperations<
#define GET_OP_LIST
#include "fuse-mlir/Dialect/TileOps.cpp.inc"
      >();
}

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/TileOps.cpp.inc"
