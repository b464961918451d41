//===- Layout.cpp - Which thread holds which element of a tile ------------===//

#include "fuse-mlir-c/Layout.h"

#include "fuse-mlir/Dialect/LayoutAttrs.h"
#include "fuse-mlir/Layout/Pictures.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/CAPI/Utils.h"

using namespace mlir;
using namespace mlir::fuse;

DEFINE_C_API_PTR_METHODS(MlirFuseLayout, Layout)

static llvm::Expected<Layout>
resolve(Attribute attribute, ArrayRef<int64_t> shape, int64_t numWarps) {
  if (!isLayoutAttr(attribute))
    return llvm::createStringError("the attribute is not a layout");
  if (numWarps < 0 || numWarps > kMaxWarps)
    return llvm::createStringError("a layout has 1 to 32 warps");
  if (llvm::Error error = verifyTileShape(shape))
    return error;
  if (auto tiled = dyn_cast<TiledLayoutAttr>(attribute); tiled && !numWarps)
    return tiled.getTiling().apply(shape);
  return resolveLayout(attribute, shape, numWarps ? numWarps : 4);
}

MlirFuseLayout mlirFuseLayoutCreate(MlirLocation location,
                                    MlirAttribute attribute, intptr_t rank,
                                    const int64_t *shape, int64_t numWarps) {
  llvm::Expected<Layout> layout =
      resolve(unwrap(attribute), ArrayRef(shape, rank), numWarps);
  if (layout)
    return wrap(new Layout(std::move(*layout)));
  emitError(unwrap(location), llvm::toString(layout.takeError()));
  return {nullptr};
}

void mlirFuseLayoutDestroy(MlirFuseLayout layout) { delete unwrap(layout); }

bool mlirFuseLayoutEqual(MlirFuseLayout first, MlirFuseLayout second) {
  return *unwrap(first) == *unwrap(second);
}

int64_t mlirFuseLayoutGetNumWarps(MlirFuseLayout layout) {
  return unwrap(layout)->getNumWarps();
}

int64_t mlirFuseLayoutGetNumSlots(MlirFuseLayout layout) {
  return unwrap(layout)->getNumSlots();
}

int64_t mlirFuseLayoutGetElement(MlirFuseLayout layout, int64_t thread,
                                 int64_t slot) {
  return unwrap(layout)->getElement(thread, slot);
}

int64_t mlirFuseLayoutFindThread(MlirFuseLayout layout, int64_t element) {
  return unwrap(layout)->findThread(element);
}

int64_t mlirFuseLayoutFindSlot(MlirFuseLayout layout, int64_t element) {
  return unwrap(layout)->findSlot(element);
}

void mlirFuseLayoutPrintTable(MlirFuseLayout layout,
                              MlirStringCallback callback, void *userData) {
  mlir::detail::CallbackOstream out(callback, userData);
  printTable(out, *unwrap(layout));
}

void mlirFuseLayoutPrintSvg(MlirFuseLayout layout, MlirStringRef title,
                            MlirStringCallback callback, void *userData) {
  mlir::detail::CallbackOstream out(callback, userData);
  printSvg(out, Panel{unwrap(title).str(), *unwrap(layout)});
}
