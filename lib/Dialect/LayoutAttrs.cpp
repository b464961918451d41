//===- LayoutAttrs.cpp - Checking, resolving and choosing spellings -------===//
//
// A layout is checked in three steps, each as early as possible: by itself, on
// a shape when it becomes an encoding, and against the warps by its scope.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/LayoutAttrs.h"

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

using EmitError = function_ref<InFlightDiagnostic()>;

static LogicalResult report(llvm::Error error, EmitError emitError) {
  if (!error)
    return success();
  return emitError() << "invalid layout: " << llvm::toString(std::move(error));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): ODS declares it so.
LogicalResult TiledLayoutAttr::verify(EmitError emitError, Tiling tiling) {
  return report(tiling.verify(), emitError);
}

LogicalResult TiledLayoutAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                              EmitError emitError) const {
  return report(getTiling().apply(shape).takeError(), emitError);
}

LogicalResult StridedTileLayoutAttr::verify(EmitError emitError,
                                            int64_t runLength) {
  if (runLength < 1)
    return emitError() << "invalid layout: a run cannot have " << runLength
                       << " elements";
  return success();
}

LogicalResult StridedTileLayoutAttr::verifyEncoding(ArrayRef<int64_t> shape,
                                                    Type,
                                                    EmitError emitError) const {
  // What does not fit one warp fits no number of them.
  return report(Layout::getStrided(shape, getRunLength(), 1).takeError(),
                emitError);
}

LogicalResult SplatLayoutAttr::verifyEncoding(ArrayRef<int64_t> shape, Type,
                                              EmitError emitError) const {
  return report(verifyTileShape(shape), emitError);
}

bool fuse::isLayoutAttr(Attribute encoding) {
  return isa_and_present<TiledLayoutAttr, StridedTileLayoutAttr,
                         SplatLayoutAttr>(encoding);
}

llvm::Expected<Layout> fuse::resolveLayout(Attribute encoding,
                                           ArrayRef<int64_t> shape,
                                           int64_t numWarps) {
  if (!isLayoutAttr(encoding))
    return llvm::createStringError(
        "the encoding is not #fuse.tiled, #fuse.strided or #fuse.splat");
  if (auto strided = dyn_cast<StridedTileLayoutAttr>(encoding))
    return Layout::getStrided(shape, strided.getRunLength(), numWarps);
  if (isa<SplatLayoutAttr>(encoding)) {
    if (llvm::Error error = verifyTileShape(shape))
      return error;
    return Layout::getSplat(shape, numWarps);
  }

  llvm::Expected<Layout> layout =
      cast<TiledLayoutAttr>(encoding).getTiling().apply(shape);
  if (!layout || layout->getNumWarps() == numWarps)
    return layout;
  auto sizes = llvm::map_to_vector(layout->getDigits(Owner::Warp),
                                   [](const Digit &d) { return d.size; });
  return llvm::createStringError(llvm::formatv(
      "the warp digits give {0}{1} warps, but the scope has {2}",
      sizes.size() > 1
          ? llvm::formatv("{0:$[ * ]} = ", llvm::iterator_range(sizes)).str()
          : "",
      layout->getNumWarps(), numWarps));
}

Layout fuse::getLayout(RankedTensorType tile, int64_t numWarps) {
  return llvm::cantFail(
      resolveLayout(tile.getEncoding(), tile.getShape(), numWarps));
}

static bool resolvesTo(llvm::Expected<Layout> resolved, const Layout &layout) {
  return llvm::expectedToOptional(std::move(resolved)) == layout;
}

Attribute fuse::getLayoutAttr(MLIRContext *context, const Layout &layout) {
  if (layout.isTiled())
    return TiledLayoutAttr::get(context, Tiling::describe(layout));
  if (layout.isSplat())
    return SplatLayoutAttr::get(context);
  int64_t runLength = layout.getThreadOffset(1);
  if (resolvesTo(Layout::getStrided(layout.getShape(), runLength,
                                    layout.getNumWarps()),
                 layout))
    return StridedTileLayoutAttr::get(context, runLength);
  return {};
}

RankedTensorType fuse::getTileType(const Layout &layout, Type elementType) {
  Attribute encoding = getLayoutAttr(elementType.getContext(), layout);
  assert(encoding && "the layout has no spelling");
  return RankedTensorType::get(layout.getShape(), elementType, encoding);
}

static std::optional<Layout> findLayout(RankedTensorType tile,
                                        int64_t numWarps) {
  return llvm::expectedToOptional(
      resolveLayout(tile.getEncoding(), tile.getShape(), numWarps));
}

TiledLayoutAttr fuse::pickTiledLayout(RankedTensorType tile, int64_t numWarps) {
  std::optional<Layout> layout = findLayout(tile, numWarps);
  if (!layout || !layout->isTiled())
    layout = Layout::getRowMajor(tile.getShape(), numWarps);
  return TiledLayoutAttr::get(tile.getContext(), Tiling::describe(*layout));
}

bool fuse::haveSameLayout(RankedTensorType a, RankedTensorType b,
                          int64_t numWarps) {
  std::optional<Layout> layout = findLayout(a, numWarps);
  return layout && layout == findLayout(b, numWarps);
}

LogicalResult fuse::verifyLayoutsInScope(Operation *scope, int64_t numWarps) {
  llvm::SmallPtrSet<Type, 16> seen;
  auto isInvalid = [&](Value value) {
    auto tile = dyn_cast<RankedTensorType>(value.getType());
    if (!tile || !tile.getEncoding() || !seen.insert(tile).second)
      return false;
    llvm::Error error =
        resolveLayout(tile.getEncoding(), tile.getShape(), numWarps)
            .takeError();
    if (!error)
      return false;
    InFlightDiagnostic diagnostic = emitError(value.getLoc())
                                    << "invalid layout in " << tile << ": "
                                    << llvm::toString(std::move(error));
    diagnostic.attachNote(scope->getLoc())
        << "the scope gets its " << numWarps << " warps here";
    return true;
  };
  WalkResult walk = scope->walk<WalkOrder::PreOrder>([&](Block *block) {
    if (isa<WarpSpecializeOp>(block->getParentOp()))
      return WalkResult::skip();
    bool invalid = llvm::any_of(block->getArguments(), isInvalid) ||
                   llvm::any_of(*block, [&](Operation &op) {
                     return llvm::any_of(op.getResults(), isInvalid);
                   });
    return invalid ? WalkResult::interrupt() : WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}
