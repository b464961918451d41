//===- Layout.h - Which thread holds which element of a tile ------*- C -*-===//
//
// A layout attribute applied to a shape. Elements are numbered row-major, and a
// slot is one of a thread's own values. Numbers that are passed must be in
// range.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_C_LAYOUT_H
#define FUSE_MLIR_C_LAYOUT_H

#include "mlir-c/IR.h"

// NOLINTBEGIN(modernize-use-using): this is C.
#ifdef __cplusplus
extern "C" {
#endif

/// Owned by the caller, and independent of any context.
typedef struct MlirFuseLayout {
  void *ptr;
} MlirFuseLayout;

static inline bool mlirFuseLayoutIsNull(MlirFuseLayout layout) {
  return !layout.ptr;
}

/// Null, after an error at `location`, unless `attribute` is a layout that
/// fits. A `numWarps` of 0 means those of a tiled layout, and otherwise 4.
MLIR_CAPI_EXPORTED MlirFuseLayout mlirFuseLayoutCreate(MlirLocation location,
                                                       MlirAttribute attribute,
                                                       intptr_t rank,
                                                       const int64_t *shape,
                                                       int64_t numWarps);
MLIR_CAPI_EXPORTED void mlirFuseLayoutDestroy(MlirFuseLayout layout);

/// Whether both put the same element in every slot of every thread.
MLIR_CAPI_EXPORTED bool mlirFuseLayoutEqual(MlirFuseLayout first,
                                            MlirFuseLayout second);

MLIR_CAPI_EXPORTED int64_t mlirFuseLayoutGetNumWarps(MlirFuseLayout layout);
MLIR_CAPI_EXPORTED int64_t mlirFuseLayoutGetNumSlots(MlirFuseLayout layout);
MLIR_CAPI_EXPORTED int64_t mlirFuseLayoutGetElement(MlirFuseLayout layout,
                                                    int64_t thread,
                                                    int64_t slot);

/// The first thread that holds an element, and the slot in which all do.
MLIR_CAPI_EXPORTED int64_t mlirFuseLayoutFindThread(MlirFuseLayout layout,
                                                    int64_t element);
MLIR_CAPI_EXPORTED int64_t mlirFuseLayoutFindSlot(MlirFuseLayout layout,
                                                  int64_t element);

/// Each element's holder, as text or as an SVG document.
MLIR_CAPI_EXPORTED void mlirFuseLayoutPrintTable(MlirFuseLayout layout,
                                                 MlirStringCallback callback,
                                                 void *userData);
MLIR_CAPI_EXPORTED void mlirFuseLayoutPrintSvg(MlirFuseLayout layout,
                                               MlirStringRef title,
                                               MlirStringCallback callback,
                                               void *userData);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)

#endif // FUSE_MLIR_C_LAYOUT_H
