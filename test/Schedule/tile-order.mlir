// RUN: fuse-opt %s --fuse-form-kernels --fuse-infer-ref-layout \
// RUN:   --fuse-schedule="chip=sm_90a matmul-tile=128,128,64" --cse | FileCheck %s

!a = tensor<2560x64xf16>
!b = tensor<64x2048xf16>
!c = tensor<2560x2048xf32>

// Blocks take the 20x16 tiles in turn, down a band of 8 rows before they go across.
// The last band has only 4.
//      CHECK: gpu.grid_dim x
//      CHECK: scf.for %[[TILE:[a-z0-9]+]] = %{{.+}} to %c320_i32
// CHECK-NEXT: %[[BAND:.+]] = arith.divui %[[TILE]], %c128_i32
// CHECK-NEXT: %[[WITHIN:.+]] = arith.remui %[[TILE]], %c128_i32
// CHECK-NEXT: %[[FIRST:.+]] = arith.muli %[[BAND]], %c8_i32
// CHECK-NEXT: %[[LEFT:.+]] = arith.subi %c20_i32{{.*}}, %[[FIRST]]
// CHECK-NEXT: %[[HEIGHT:.+]] = arith.minui %[[LEFT]], %c8_i32
// CHECK-NEXT: %[[COLUMN:.+]] = arith.divui %[[WITHIN]], %[[HEIGHT]]
// CHECK-NEXT: %[[DOWN:.+]] = arith.remui %[[WITHIN]], %[[HEIGHT]]
// CHECK-NEXT: %[[ROW:.+]] = arith.addi %[[FIRST]], %[[DOWN]]
//      CHECK: arith.muli %[[ROW]], %c128_i32
//      CHECK: fuse.tma_load {{.*}} memref<2560x64xf16
//      CHECK: arith.muli %[[COLUMN]], %c128_i32
//      CHECK: fuse.tma_load {{.*}} memref<64x2048xf16
func.func @main(%a: !a, %b: !b) -> !c {
  %zeros = arith.constant dense<0.0> : !c
  %y = linalg.matmul ins(%a, %b : !a, !b) outs(%zeros : !c) -> !c
  return %y : !c
}
