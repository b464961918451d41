//===- Attributes.cpp - The attributes of the fuse dialect ----------------===//

#include "fuse-mlir-c/Attributes.h"

#include "fuse-mlir/Dialect/FuseAttrs.h"
#include "fuse-mlir/Dialect/FuseDialect.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"

using namespace mlir;
using namespace mlir::fuse;

static_assert(MlirFuseLayoutHintSameAsRef == int(LayoutHint::SameAsRef) &&
              MlirFuseLayoutHintIsRef == int(LayoutHint::IsRef));

/// Making an attribute of a dialect that is not loaded would abort.
static MLIRContext *withDialect(MlirContext context) {
  return unwrap(context)->getOrLoadDialect<FuseDialect>()->getContext();
}

static MLIRContext *withDialect(MlirAttribute attribute) {
  return withDialect(wrap(unwrap(attribute).getContext()));
}

static FuseArg toArg(MlirAttribute attribute) {
  return cast<FuseArg>(unwrap(attribute));
}

template <typename Attr, typename Parameter>
static MlirAttribute getChecked(MlirLocation location,
                                const Parameter &parameter) {
  Location loc = unwrap(location);
  auto report = [&] { return emitError(loc); };
  return wrap(Attr::getChecked(function_ref<InFlightDiagnostic()>(report),
                               withDialect(wrap(loc.getContext())), parameter));
}

//===----------------------------------------------------------------------===//
// FuseArg
//===----------------------------------------------------------------------===//

bool mlirAttributeIsAFuseArg(MlirAttribute attribute) {
  return isa_and_nonnull<FuseArg>(unwrap(attribute));
}

bool mlirAttributeIsAFuseInput(MlirAttribute attribute) {
  return isa_and_nonnull<InputAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseInputAttrGet(MlirContext context, unsigned position,
                                   MlirFuseLayoutHint hint) {
  return wrap(InputAttr::get(withDialect(context), position, LayoutHint(hint)));
}

unsigned mlirFuseInputAttrGetPosition(MlirAttribute attribute) {
  return cast<InputAttr>(unwrap(attribute)).getPosition();
}

MlirFuseLayoutHint mlirFuseInputAttrGetHint(MlirAttribute attribute) {
  return MlirFuseLayoutHint(cast<InputAttr>(unwrap(attribute)).getHint());
}

bool mlirAttributeIsAFuseOutput(MlirAttribute attribute) {
  return isa_and_nonnull<OutputAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseOutputAttrGet(MlirContext context, unsigned position,
                                    MlirFuseLayoutHint hint) {
  return wrap(
      OutputAttr::get(withDialect(context), position, LayoutHint(hint)));
}

unsigned mlirFuseOutputAttrGetPosition(MlirAttribute attribute) {
  return cast<OutputAttr>(unwrap(attribute)).getPosition();
}

MlirFuseLayoutHint mlirFuseOutputAttrGetHint(MlirAttribute attribute) {
  return MlirFuseLayoutHint(cast<OutputAttr>(unwrap(attribute)).getHint());
}

bool mlirAttributeIsAFuseLocal(MlirAttribute attribute) {
  return isa_and_nonnull<LocalAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseLocalAttrGet(MlirContext context, unsigned position) {
  return wrap(LocalAttr::get(withDialect(context), position));
}

unsigned mlirFuseLocalAttrGetPosition(MlirAttribute attribute) {
  return cast<LocalAttr>(unwrap(attribute)).getPosition();
}

bool mlirAttributeIsAFuseScalar(MlirAttribute attribute) {
  return isa_and_nonnull<ScalarAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseScalarAttrGet(MlirContext context, unsigned position) {
  return wrap(ScalarAttr::get(withDialect(context), position));
}

unsigned mlirFuseScalarAttrGetPosition(MlirAttribute attribute) {
  return cast<ScalarAttr>(unwrap(attribute)).getPosition();
}

bool mlirAttributeIsAFuseScalarShape(MlirAttribute attribute) {
  return isa_and_nonnull<ScalarShapeAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseScalarShapeAttrGet(MlirContext context,
                                         unsigned position) {
  return wrap(ScalarShapeAttr::get(withDialect(context), position));
}

unsigned mlirFuseScalarShapeAttrGetPosition(MlirAttribute attribute) {
  return cast<ScalarShapeAttr>(unwrap(attribute)).getPosition();
}

bool mlirAttributeIsAFuseLiteral(MlirAttribute attribute) {
  return isa_and_nonnull<LiteralAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseLiteralAttrGet(MlirAttribute value) {
  return wrap(
      LiteralAttr::get(withDialect(value), cast<TypedAttr>(unwrap(value))));
}

MlirAttribute mlirFuseLiteralAttrGetValue(MlirAttribute attribute) {
  return wrap(Attribute(cast<LiteralAttr>(unwrap(attribute)).getValue()));
}

bool mlirAttributeIsAFuseReshaped(MlirAttribute attribute) {
  return isa_and_nonnull<ReshapedAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseReshapedAttrGet(MlirAttribute source,
                                      MlirAttribute shape) {
  return wrap(ReshapedAttr::get(withDialect(source), toArg(source),
                                cast<ArrayAttr>(unwrap(shape))));
}

MlirAttribute mlirFuseReshapedAttrGetSource(MlirAttribute attribute) {
  return wrap(Attribute(cast<ReshapedAttr>(unwrap(attribute)).getSource()));
}

MlirAttribute mlirFuseReshapedAttrGetShape(MlirAttribute attribute) {
  return wrap(Attribute(cast<ReshapedAttr>(unwrap(attribute)).getShape()));
}

bool mlirAttributeIsAFuseSwapDims(MlirAttribute attribute) {
  return isa_and_nonnull<SwapDimsAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseSwapDimsAttrGet(MlirAttribute source, unsigned first,
                                      unsigned second) {
  return wrap(
      SwapDimsAttr::get(withDialect(source), toArg(source), first, second));
}

MlirAttribute mlirFuseSwapDimsAttrGetSource(MlirAttribute attribute) {
  return wrap(Attribute(cast<SwapDimsAttr>(unwrap(attribute)).getSource()));
}

unsigned mlirFuseSwapDimsAttrGetFirst(MlirAttribute attribute) {
  return cast<SwapDimsAttr>(unwrap(attribute)).getFirst();
}

unsigned mlirFuseSwapDimsAttrGetSecond(MlirAttribute attribute) {
  return cast<SwapDimsAttr>(unwrap(attribute)).getSecond();
}

bool mlirAttributeIsAFuseQuantized(MlirAttribute attribute) {
  return isa_and_nonnull<QuantizedAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseQuantizedAttrGet(MlirAttribute data, MlirAttribute scales,
                                       unsigned bits, unsigned packedDim,
                                       intptr_t blockRank,
                                       const int64_t *block) {
  return wrap(QuantizedAttr::get(withDialect(data), toArg(data), toArg(scales),
                                 bits, packedDim, ArrayRef(block, blockRank)));
}

//===----------------------------------------------------------------------===//
// RefLayout
//===----------------------------------------------------------------------===//

bool mlirAttributeIsAFuseConcrete(MlirAttribute attribute) {
  return isa_and_nonnull<ConcreteAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseConcreteAttrGet(MlirAttribute arg) {
  return wrap(ConcreteAttr::get(withDialect(arg), toArg(arg)));
}

MlirAttribute mlirFuseConcreteAttrGetArg(MlirAttribute attribute) {
  return wrap(Attribute(cast<ConcreteAttr>(unwrap(attribute)).getArg()));
}

bool mlirAttributeIsAFuseVirtual(MlirAttribute attribute) {
  return isa_and_nonnull<VirtualAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseVirtualAttrGet(MlirAttribute shape) {
  return wrap(VirtualAttr::get(withDialect(shape), unwrap(shape)));
}

MlirAttribute mlirFuseVirtualAttrGetShape(MlirAttribute attribute) {
  return wrap(cast<VirtualAttr>(unwrap(attribute)).getShape());
}

//===----------------------------------------------------------------------===//
// Layouts of tiles. One that is invalid is null, after an error at `location`
//===----------------------------------------------------------------------===//

bool mlirAttributeIsAFuseTiledLayout(MlirAttribute attribute) {
  return isa_and_nonnull<TiledLayoutAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseTiledLayoutAttrGetChecked(MlirLocation location,
                                                MlirAttribute tiles,
                                                MlirAttribute warpDims,
                                                MlirAttribute laneDims,
                                                MlirAttribute vectorDims) {
  auto toDims = [](Attribute array) {
    return Tiling::Dims(cast<DenseI64ArrayAttr>(array).asArrayRef());
  };
  Tiling tiling = {{},
                   toDims(unwrap(warpDims)),
                   toDims(unwrap(laneDims)),
                   toDims(unwrap(vectorDims))};
  for (Attribute tile : cast<ArrayAttr>(unwrap(tiles)))
    tiling.tiles.push_back(toDims(tile));
  return getChecked<TiledLayoutAttr>(location, tiling);
}

MlirAttribute mlirFuseTiledLayoutAttrGetNamed(MlirLocation location,
                                              MlirStringRef name) {
  if (std::optional<Tiling> tiling = Tiling::lookUp(unwrap(name)))
    return getChecked<TiledLayoutAttr>(location, *tiling);
  emitError(unwrap(location)) << "no layout is named '" << unwrap(name) << "'";
  return wrap(Attribute());
}

bool mlirAttributeIsAFuseStridedLayout(MlirAttribute attribute) {
  return isa_and_nonnull<StridedTileLayoutAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseStridedLayoutAttrGetChecked(MlirLocation location,
                                                  int64_t runLength) {
  return getChecked<StridedTileLayoutAttr>(location, runLength);
}

int64_t mlirFuseStridedLayoutAttrGetRunLength(MlirAttribute attribute) {
  return cast<StridedTileLayoutAttr>(unwrap(attribute)).getRunLength();
}

bool mlirAttributeIsAFuseSplatLayout(MlirAttribute attribute) {
  return isa_and_nonnull<SplatLayoutAttr>(unwrap(attribute));
}

MlirAttribute mlirFuseSplatLayoutAttrGet(MlirContext context) {
  return wrap(SplatLayoutAttr::get(withDialect(context)));
}
