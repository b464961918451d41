//===- Attributes.h - The attributes of the fuse dialect ----------*- C -*-===//
//
// As in upstream's API, an attribute that is passed must be of the kind that
// the function names. A `source`, `arg`, `data` or `scales` is a FuseArg.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_MLIR_C_ATTRIBUTES_H
#define FUSE_MLIR_C_ATTRIBUTES_H

#include "mlir-c/IR.h"

// NOLINTBEGIN(modernize-use-using): this is C.
#ifdef __cplusplus
extern "C" {
#endif

//===----------------------------------------------------------------------===//
// FuseArg
//===----------------------------------------------------------------------===//

typedef enum MlirFuseLayoutHint {
  MlirFuseLayoutHintUnknown,
  MlirFuseLayoutHintSameAsRef,
  MlirFuseLayoutHintIsRef,
} MlirFuseLayoutHint;

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseArg(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseInput(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseInputAttrGet(MlirContext context,
                                                      unsigned position,
                                                      MlirFuseLayoutHint hint);
MLIR_CAPI_EXPORTED unsigned
mlirFuseInputAttrGetPosition(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirFuseLayoutHint
mlirFuseInputAttrGetHint(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseOutput(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseOutputAttrGet(MlirContext context,
                                                       unsigned position,
                                                       MlirFuseLayoutHint hint);
MLIR_CAPI_EXPORTED unsigned
mlirFuseOutputAttrGetPosition(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirFuseLayoutHint
mlirFuseOutputAttrGetHint(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseLocal(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseLocalAttrGet(MlirContext context,
                                                      unsigned position);
MLIR_CAPI_EXPORTED unsigned
mlirFuseLocalAttrGetPosition(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseScalar(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseScalarAttrGet(MlirContext context,
                                                       unsigned position);
MLIR_CAPI_EXPORTED unsigned
mlirFuseScalarAttrGetPosition(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool
mlirAttributeIsAFuseScalarShape(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseScalarShapeAttrGet(MlirContext context,
                                                            unsigned position);
MLIR_CAPI_EXPORTED unsigned
mlirFuseScalarShapeAttrGetPosition(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseLiteral(MlirAttribute attribute);
/// `value` is an integer or a float attribute.
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseLiteralAttrGet(MlirAttribute value);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseLiteralAttrGetValue(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseReshaped(MlirAttribute attribute);
/// `shape` is an array attribute of integers and scalar shapes.
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseReshapedAttrGet(MlirAttribute source,
                                                         MlirAttribute shape);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseReshapedAttrGetSource(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseReshapedAttrGetShape(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseSwapDims(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseSwapDimsAttrGet(MlirAttribute source,
                                                         unsigned first,
                                                         unsigned second);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseSwapDimsAttrGetSource(MlirAttribute attribute);
MLIR_CAPI_EXPORTED unsigned
mlirFuseSwapDimsAttrGetFirst(MlirAttribute attribute);
MLIR_CAPI_EXPORTED unsigned
mlirFuseSwapDimsAttrGetSecond(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseQuantized(MlirAttribute attribute);
/// A `blockRank` of 0 means one scale for the whole tensor.
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseQuantizedAttrGet(
    MlirAttribute data, MlirAttribute scales, unsigned bits, unsigned packedDim,
    intptr_t blockRank, const int64_t *block);

//===----------------------------------------------------------------------===//
// RefLayout
//===----------------------------------------------------------------------===//

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseConcrete(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseConcreteAttrGet(MlirAttribute arg);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseConcreteAttrGetArg(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool mlirAttributeIsAFuseVirtual(MlirAttribute attribute);
/// `shape` is an input, a view of one, or an array as for a reshaped view.
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseVirtualAttrGet(MlirAttribute shape);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseVirtualAttrGetShape(MlirAttribute attribute);

//===----------------------------------------------------------------------===//
// Layouts of tiles. One that is invalid is null, after an error at `location`
//===----------------------------------------------------------------------===//

MLIR_CAPI_EXPORTED bool
mlirAttributeIsAFuseTiledLayout(MlirAttribute attribute);
/// The fields are those of `#fuse.tiled`. `tiles` is an array attribute of
/// dense i64 arrays, and each of the others is one such array.
MLIR_CAPI_EXPORTED MlirAttribute mlirFuseTiledLayoutAttrGetChecked(
    MlirLocation location, MlirAttribute tiles, MlirAttribute warpDims,
    MlirAttribute laneDims, MlirAttribute vectorDims);
/// One of the hardware's layouts, such as "wgmma".
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseTiledLayoutAttrGetNamed(MlirLocation location, MlirStringRef name);

MLIR_CAPI_EXPORTED bool
mlirAttributeIsAFuseStridedLayout(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseStridedLayoutAttrGetChecked(MlirLocation location, int64_t runLength);
MLIR_CAPI_EXPORTED int64_t
mlirFuseStridedLayoutAttrGetRunLength(MlirAttribute attribute);

MLIR_CAPI_EXPORTED bool
mlirAttributeIsAFuseSplatLayout(MlirAttribute attribute);
MLIR_CAPI_EXPORTED MlirAttribute
mlirFuseSplatLayoutAttrGet(MlirContext context);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-use-using)

#endif // FUSE_MLIR_C_ATTRIBUTES_H
