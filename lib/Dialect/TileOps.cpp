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
  constexpr unsigned warpsPerWarpgroup = 4;
  return getNumWarps(op).value_or(warpsPerWarpgroup);
}

bool fuse::layoutsAgree(Operation *op, Value a, Value b) {
  auto first = cast<RankedTensorType>(a.getType());
  auto second = cast<RankedTensorType>(b.getType());
  return first.getEncoding() == second.getEncoding() ||
         haveSameLayout(first, second, getLayoutWarps(op));
}

static bool lacksLayout(Type type) {
  return isa<TensorType>(type) &&
         !(isTile(type) &&
           isLayoutAttr(cast<RankedTensorType>(type).getEncoding()));
}

LogicalResult fuse::requireLayouts(Operation *scope) {
  WalkResult walk =
      scope->walk([](Operation *op) {
        SmallVector<Type> types(op->getResultTypes());
        for (Region &region : op->getRegions())
          llvm::append_range(types, region.getArgumentTypes());
        const Type *culprit = llvm::find_if(types, lacksLayout);
        if (culprit == types.end())
          return WalkResult::advance();
        InFlightDiagnostic error = op->emitOpError("defines ")
                                   << *culprit
                                   << ", which is not a tile with a layout";
        if (isTile(*culprit))
          error.attachNote()
              << "run fuse-infer-layouts and fuse-insert-layout-casts first";
        return WalkResult::interrupt();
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

void FuseDialect::registerTileOps() {
  addOperations<
#define GET_OP_LIST
#include "fuse-mlir/Dialect/TileOps.cpp.inc"
      >();
}

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/TileOps.cpp.inc"
