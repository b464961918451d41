//===- attributes.c - The dialect handle, attributes and layouts ----------===//

// RUN: fuse-capi-attributes-test | FileCheck %s

#include "Printing.h"

#include "fuse-mlir-c/Attributes.h"
#include "fuse-mlir-c/Dialect.h"
#include "fuse-mlir-c/Layout.h"
#include "mlir-c/BuiltinAttributes.h"

#include <inttypes.h>

/// Prints the attribute, and each kind that claims it.
static MlirAttribute show(MlirAttribute attribute) {
  static const struct {
    const char *name;
    bool (*claims)(MlirAttribute);
  } kinds[] = {
      {"Arg", mlirAttributeIsAFuseArg},
      {"Input", mlirAttributeIsAFuseInput},
      {"Output", mlirAttributeIsAFuseOutput},
      {"Local", mlirAttributeIsAFuseLocal},
      {"Scalar", mlirAttributeIsAFuseScalar},
      {"ScalarShape", mlirAttributeIsAFuseScalarShape},
      {"Literal", mlirAttributeIsAFuseLiteral},
      {"Reshaped", mlirAttributeIsAFuseReshaped},
      {"SwapDims", mlirAttributeIsAFuseSwapDims},
      {"Quantized", mlirAttributeIsAFuseQuantized},
      {"Concrete", mlirAttributeIsAFuseConcrete},
      {"Virtual", mlirAttributeIsAFuseVirtual},
      {"TiledLayout", mlirAttributeIsAFuseTiledLayout},
      {"StridedLayout", mlirAttributeIsAFuseStridedLayout},
      {"SplatLayout", mlirAttributeIsAFuseSplatLayout},
  };
  if (!mlirAttributeIsNull(attribute))
    mlirAttributePrint(attribute, print, stdout);
  printf(" is");
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; ++i)
    if (kinds[i].claims(attribute))
      printf(" %s", kinds[i].name);
  puts(".");
  return attribute;
}

static MlirAttribute parse(MlirContext context, const char *source) {
  return mlirAttributeParseGet(context, text(source));
}

static void testHandle(void) {
  MlirContext context = mlirContextCreate();
  MlirDialect dialect =
      mlirDialectHandleLoadDialect(mlirGetDialectHandle__fuse__(), context);
  // CHECK: fuse knows fuse.launch: 1
  print(mlirDialectGetNamespace(dialect), stdout);
  printf(" knows fuse.launch: %d\n",
         mlirContextIsRegisteredOperation(context, text("fuse.launch")));
  mlirContextDestroy(context);
}

static void testArgs(MlirContext context) {
  // CHECK-NEXT: #fuse.input<1, is_ref> is Arg Input.
  MlirAttribute input =
      show(mlirFuseInputAttrGet(context, 1, MlirFuseLayoutHintIsRef));
  // CHECK-NEXT: #fuse.output<2, same_as_ref> is Arg Output.
  MlirAttribute output =
      show(mlirFuseOutputAttrGet(context, 2, MlirFuseLayoutHintSameAsRef));
  // CHECK-NEXT: #fuse.local<3> is Arg Local.
  MlirAttribute local = show(mlirFuseLocalAttrGet(context, 3));
  // CHECK-NEXT: #fuse.scalar<4> is Arg Scalar.
  MlirAttribute scalar = show(mlirFuseScalarAttrGet(context, 4));
  // CHECK-NEXT: #fuse.scalar_shape<5> is Arg ScalarShape.
  MlirAttribute size = show(mlirFuseScalarShapeAttrGet(context, 5));
  // CHECK-NEXT: positions 1 2 3 4 5, hints 2 1
  printf("positions %u %u %u %u %u, hints %d %d\n",
         mlirFuseInputAttrGetPosition(input),
         mlirFuseOutputAttrGetPosition(output),
         mlirFuseLocalAttrGetPosition(local),
         mlirFuseScalarAttrGetPosition(scalar),
         mlirFuseScalarShapeAttrGetPosition(size),
         mlirFuseInputAttrGetHint(input), mlirFuseOutputAttrGetHint(output));
  // CHECK-NEXT: #fuse.literal<7 : i32> is Arg Literal.
  // CHECK-NEXT: 7 : i32 is.
  show(mlirFuseLiteralAttrGetValue(
      show(mlirFuseLiteralAttrGet(parse(context, "7 : i32")))));
}

static void testViews(MlirContext context) {
  MlirAttribute input = parse(context, "#fuse.input<0>");
  // CHECK-NEXT: #fuse.reshaped<#fuse.input<0>, [2, 8]> is Arg Reshaped.
  // CHECK-NEXT: #fuse.input<0> is
  // CHECK-NEXT: [2, 8] is.
  MlirAttribute reshaped =
      show(mlirFuseReshapedAttrGet(input, parse(context, "[2, 8]")));
  show(mlirFuseReshapedAttrGetSource(reshaped));
  show(mlirFuseReshapedAttrGetShape(reshaped));
  // CHECK-NEXT: #fuse.swap_dims<#fuse.input<0>, 1, 2> is Arg SwapDims.
  // CHECK-NEXT: #fuse.input<0> is
  // CHECK-NEXT: swaps 1 and 2
  MlirAttribute swapped = show(mlirFuseSwapDimsAttrGet(input, 1, 2));
  show(mlirFuseSwapDimsAttrGetSource(swapped));
  printf("swaps %u and %u\n", mlirFuseSwapDimsAttrGetFirst(swapped),
         mlirFuseSwapDimsAttrGetSecond(swapped));
  // CHECK-NEXT: #fuse.quantized<#fuse.input<0>, scales = #fuse.input<1>,
  // CHECK-SAME: bits = 4, packed_dim = 0, block = [32, 1]> is Quantized.
  show(mlirFuseQuantizedAttrGet(input, parse(context, "#fuse.input<1>"), 4, 0,
                                2, (int64_t[]){32, 1}));
  // CHECK-NEXT: #fuse.concrete<#fuse.input<0>> is Concrete.
  // CHECK-NEXT: #fuse.input<0> is
  show(mlirFuseConcreteAttrGetArg(show(mlirFuseConcreteAttrGet(input))));
  // CHECK-NEXT: #fuse.virtual<#fuse.swap_dims<{{.*}}>> is Virtual.
  // CHECK-NEXT: #fuse.swap_dims<
  show(mlirFuseVirtualAttrGetShape(show(mlirFuseVirtualAttrGet(swapped))));
}

static void testLayoutAttributes(MlirContext context, MlirLocation here) {
  // CHECK-NEXT: #fuse.splat is SplatLayout.
  show(mlirFuseSplatLayoutAttrGet(context));
  // CHECK-NEXT: #fuse.strided<4> is StridedLayout.
  // CHECK-NEXT: runs of 4
  printf("runs of %" PRId64 "\n",
         mlirFuseStridedLayoutAttrGetRunLength(
             show(mlirFuseStridedLayoutAttrGetChecked(here, 4))));
  // CHECK-NEXT: #fuse.tiled<tiles = {{\[\[}}4, 128], [4]], warp_dims = [-3],
  // CHECK-SAME: lane_dims = [-2], vector_dim = -1> is TiledLayout.
  MlirAttribute tiles = parse(context, "[array<i64: 4, 128>, array<i64: 4>]");
  MlirAttribute warps = parse(context, "array<i64: -3>"),
                lanes = parse(context, "array<i64: -2>"),
                vector = parse(context, "array<i64: -1>");
  show(mlirFuseTiledLayoutAttrGetChecked(here, tiles, warps, lanes, vector));

  // CHECK-NEXT: loc("here":1:2)
  // CHECK-NEXT: {{^}} is.
  show(mlirFuseTiledLayoutAttrGetChecked(here, tiles, lanes, lanes, vector));
  // CHECK-NEXT: loc("here":1:2)
  // CHECK-NEXT: {{^}} is.
  show(mlirFuseStridedLayoutAttrGetChecked(here, 0));
  // CHECK-NEXT: loc("here":1:2) no layout is named 'wgmmma'
  // CHECK-NEXT: {{^}} is.
  show(mlirFuseTiledLayoutAttrGetNamed(here, text("wgmmma")));
}

static void testLayouts(MlirLocation here) {
  MlirAttribute wgmma = mlirFuseTiledLayoutAttrGetNamed(here, text("wgmma"));
  MlirFuseLayout layout =
      mlirFuseLayoutCreate(here, wgmma, 2, (int64_t[]){64, 8}, 0);
  // CHECK-NEXT: 4 warps, 4 slots
  printf("%" PRId64 " warps, %" PRId64 " slots\n",
         mlirFuseLayoutGetNumWarps(layout), mlirFuseLayoutGetNumSlots(layout));
  // Lane 5 of warp 1 has rows 17 and 25, and in both columns 2 and 3.
  // CHECK-NEXT: element 203 is in thread 37, slot 3
  int64_t element = mlirFuseLayoutGetElement(layout, 37, 3);
  printf("element %" PRId64 " is in thread %" PRId64 ", slot %" PRId64 "\n",
         element, mlirFuseLayoutFindThread(layout, element),
         mlirFuseLayoutFindSlot(layout, element));
  mlirFuseLayoutDestroy(layout);

  // CHECK-NEXT: loc("here":1:2) {{.*}}63
  // CHECK-NEXT: null: 1
  printf("null: %d\n", mlirFuseLayoutIsNull(mlirFuseLayoutCreate(
                           here, wgmma, 2, (int64_t[]){63, 8}, 0)));
}

int main(void) {
  testHandle();
  // Nothing has loaded the dialect into this one.
  MlirContext context = mlirContextCreate();
  mlirContextAttachDiagnosticHandler(context, printDiagnostic, stdout, NULL);
  MlirLocation here = mlirLocationFileLineColGet(context, text("here"), 1, 2);
  testArgs(context);
  testViews(context);
  testLayoutAttributes(context, here);
  testLayouts(here);
  mlirContextDestroy(context);
}
