//===- compile.c - Passes, and compiling with diagnostics -----------------===//

// RUN: rm -rf %t && mkdir -p %t/capi %t/tool
// RUN: fuse-capi-compile-test %S/Inputs/exp.mlir %t/capi/model.so \
// RUN:   %t/temps | FileCheck %s
// RUN: cat %t/temps/*.ptx | grep -q "target sm_90a"
// RUN: fuse-compile %S/Inputs/exp.mlir --chip=sm_90a --fast-math \
// RUN:   -o %t/tool/model.so
// RUN: cmp %t/capi/model.so %t/tool/model.so
// RUN: cmp %t/capi/model.h %t/tool/model.h

#include "Printing.h"

#include "fuse-mlir-c/Compile.h"
#include "fuse-mlir-c/Dialect.h"

#include <string.h>

static void run(MlirPassManager passes, MlirModule module) {
  MlirOperation op = mlirModuleGetOperation(module);
  if (mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(passes, op)))
    mlirOperationPrint(op, print, stdout);
  mlirPassManagerDestroy(passes);
}

static void runStage(void (*build)(MlirOpPassManager, MlirFuseOptions),
                     MlirModule module, MlirFuseOptions options) {
  MlirPassManager passes = mlirPassManagerCreate(mlirModuleGetContext(module));
  build(mlirPassManagerGetAsOpPassManager(passes), options);
  run(passes, module);
}

static void testPasses(MlirContext context, MlirStringRef path,
                       MlirFuseOptions options) {
  MlirModule module = mlirFuseParseFile(context, path);
  // CHECK: fuse.launch {{.*}} tensor<
  runStage(mlirFuseBuildTileStage, module, options);
  // CHECK: func.func {{.*}}@main.core
  runStage(mlirFuseBuildHostStage, module, options);
  // CHECK: gpu.binary {{.*}}chip = "sm_90a"
  runStage(mlirFuseBuildBinaryStage, module, options);
  mlirModuleDestroy(module);

  // CHECK-LABEL: at once
  // CHECK: gpu.binary {{.*}}chip = "sm_90a"
  puts("at once");
  module = mlirFuseParseFile(context, path);
  runStage(mlirFuseBuildFuseToCubinPipeline, module, options);
  mlirModuleDestroy(module);

  // CHECK: gpu.binary {{.*}}chip = "sm_86"
  mlirFuseRegisterPasses();
  module = mlirFuseParseFile(context, path);
  MlirPassManager passes = mlirPassManagerCreate(context);
  mlirOpPassManagerAddPipeline(mlirPassManagerGetAsOpPassManager(passes),
                               text("fuse-to-cubin{chip=sm_86}"), print,
                               stdout);
  run(passes, module);
  mlirModuleDestroy(module);
}

static void compile(MlirModule module, MlirFuseOptions options,
                    MlirStringRef output) {
  if (mlirModuleIsNull(module)) {
    puts("not parsed");
    return;
  }
  MlirLogicalResult result =
      mlirFuseCompileToLibrary(module, options, output, print, stdout);
  puts(mlirLogicalResultIsSuccess(result) ? "compiled" : "not compiled");
  mlirModuleDestroy(module);
}

static void testCompile(MlirContext context, MlirStringRef path,
                        MlirStringRef output, MlirFuseOptions options) {
  // CHECK: 1 fused group(s) in {{.*}} for sm_90a
  // CHECK-NEXT: {{^}}compiled
  compile(mlirFuseParseFile(context, path), options, output);

  // CHECK-NEXT: loc("typo.mlir":2:3) {{.*}}'retrun'
  // CHECK: not parsed
  compile(mlirFuseParse(context, text("func.func @f() {\r  retrun\r}"),
                        text("typo.mlir")),
          options, output);
  // CHECK-NEXT: loc("deep.mlir":1:257) brackets are nested more than 256 deep
  // CHECK-NEXT: not parsed
  static char brackets[100000];
  memset(brackets, '[', sizeof brackets);
  compile(mlirFuseParse(context, mlirStringRefCreate(brackets, sizeof brackets),
                        text("deep.mlir")),
          options, output);
  // CHECK-NEXT: loc("/no/such.mlir":0:0) cannot read the file
  // CHECK-NEXT: not parsed
  compile(mlirFuseParseFile(context, text("/no/such.mlir")), options, output);

  // CHECK-NEXT: loc("slow.mlir":{{.*}} without allow-tf32
  mlirFuseOptionsSetRemarks(options, true);
  const char *product = "!t = tensor<64x64xf32> func.func @f(%x: !t) -> !t {"
                        "  %y = linalg.matmul ins(%x, %x : !t, !t)"
                        "      outs(%x : !t) -> !t"
                        "  return %y : !t }";
  MlirModule slow = mlirFuseParse(context, text(product), text("slow.mlir"));
  runStage(mlirFuseBuildTileStage, slow, options);
  mlirModuleDestroy(slow);

  // CHECK: unknown chip 'sm_1'
  // CHECK-NEXT: the known chips are sm_80
  // CHECK-NEXT: not compiled
  mlirFuseOptionsSetChip(options, text("sm_1"));
  compile(mlirFuseParseFile(context, path), options, output);
}

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  mlirFuseRegisterDialects(registry);
  MlirContext context = mlirContextCreateWithRegistry(registry, true);
  mlirDialectRegistryDestroy(registry);
  mlirContextAttachDiagnosticHandler(context, printDiagnostic, stdout, NULL);
  MlirFuseOptions options = mlirFuseOptionsCreate();
  mlirFuseOptionsSetChip(options, text("sm_90a"));
  mlirFuseOptionsSetFastMath(options, true);
  mlirFuseOptionsSetSaveTemps(options, text(argv[3]));

  testPasses(context, text(argv[1]), options);
  testCompile(context, text(argv[1]), text(argv[2]), options);

  mlirFuseOptionsDestroy(options);
  mlirContextDestroy(context);
}
