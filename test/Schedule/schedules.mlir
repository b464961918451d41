// DEFINE: %{schedule} = fuse-opt %s --fuse-form-kernels --fuse-infer-ref-layout --fuse-schedule
// RUN: %{schedule} | FileCheck %s
// RUN: %{schedule}=matmul-tile=64,32,16 | FileCheck %s --check-prefix=FORCED
// RUN: not %{schedule}=matmul-tile=64,48,16 2>&1 | FileCheck %s --check-prefix=BAD-TILE
// RUN: not %{schedule}=chip=sm_1 2>&1 | FileCheck %s --check-prefix=BAD-CHIP

// BAD-TILE: schedules.mlir:{{.*}} error: cannot use matmul-tile=64, 48, 16
// BAD-TILE: note: give rows, columns and depth as powers of two from 16 to 256
// BAD-CHIP: schedules.mlir:{{.*}} error: {{.*}}sm_1

!t = tensor<1024x1024xf32>
!r = tensor<1024xf32>

// CHECK: tile_kernel @flat_{{.*}} schedule = "flat elementwise, {{.*}} vectors of 4,
func.func @flat(%x: !t) -> !t {
  %y = arith.negf %x : !t
  return %y : !t
}

// CHECK: tile_kernel @by_rows_{{.*}} schedule = "elementwise by rows
func.func @by_rows(%x: tensor<?x?xf16>, %scale: tensor<?xf16>) -> tensor<?x?xf16> {
  %s = linalg.broadcast ins(%scale : tensor<?xf16>) outs(%x : tensor<?x?xf16>) dimensions = [1]
  %y = arith.mulf %x, %s : tensor<?x?xf16>
  return %y : tensor<?x?xf16>
}

// CHECK: tile_kernel @transpose_{{.*}} schedule = "tiled elementwise
func.func @transpose(%x: !t) -> !t {
  %y = linalg.transpose ins(%x : !t) outs(%x : !t) permutation = [1, 0]
  return %y : !t
}

// CHECK: tile_kernel @rows_{{.*}} schedule = "row reduction
func.func @rows(%x: !t, %init: !r) -> !r {
  %y = linalg.reduce { arith.addf } ins(%x : !t) outs(%init : !r) dimensions = [1]
  return %y : !r
}

// CHECK: tile_kernel @columns_{{.*}} schedule = "column reduction
func.func @columns(%x: !t, %init: !r) -> !r {
  %y = linalg.reduce { arith.addf } ins(%x : !t) outs(%init : !r) dimensions = [0]
  return %y : !r
}

// CHECK: tile_kernel @short_{{.*}} schedule = "one loop to a thread
func.func @short(%x: tensor<3x1024xf32>, %init: !r) -> !r {
  %y = linalg.reduce { arith.addf } ins(%x : tensor<3x1024xf32>) outs(%init : !r) dimensions = [0]
  return %y : !r
}

// CHECK: tile_kernel @whole_{{.*}} schedule = "row reduction, first half
// CHECK: tile_kernel @whole_{{.*}} second half
// CHECK: func @whole
// CHECK-COUNT-2: fuse.launch
func.func @whole(%x: !t, %init: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce { arith.addf } ins(%x : !t) outs(%init : tensor<f32>) dimensions = [0, 1]
  return %y : tensor<f32>
}

// CHECK: tile_kernel @product_{{.*}} schedule = "matmul by FMA
// FORCED: tile_kernel @product_{{.*}} schedule = "matmul by FMA, tile 64x32x16,
func.func @product(%x: !t) -> !t {
  %y = linalg.matmul ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// CHECK-DAG: tile_kernel @variants_{{.*}} 32-bit indices", when = "size1 % 4 == 0, size1 >= 32"
// CHECK-DAG: tile_kernel @variants_{{.*}} 64-bit indices
// CHECK: func @variants
// CHECK: scf.if
func.func @variants(%x: tensor<?x?xf32>, %row: tensor<?xf32>) -> tensor<?x?xf32> {
  %y = linalg.broadcast ins(%row : tensor<?xf32>) outs(%x : tensor<?x?xf32>) dimensions = [0]
  return %y : tensor<?x?xf32>
}
