// DEFINE: %{schedule} = fuse-opt %s --fuse-form-kernels --fuse-schedule
// RUN: %{schedule}="matmul-tile=64,128,32" | FileCheck %s
// RUN: not %{schedule}="matmul-tile=48,128,32" 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not %{schedule}="matmul-tile=256,256,32" 2>&1 | FileCheck %s --check-prefix=SHAPE
// RUN: not %{schedule}="chip=sm_86 matmul-tile=128,256,256" 2>&1 \
// RUN:   | FileCheck %s --check-prefix=SHARED

// CHECK: fuse.dot {{.*}} : tensor<64x32xf16>, tensor<32x128xf16>, tensor<64x128xf32>

// SHAPE: tile-override.mlir:{{.*}} error: cannot use matmul-tile=
// SHAPE: note: give rows, columns and depth as powers of two from 16 to 256

func.func @main(%a: tensor<512x512xf16>) -> tensor<512x512xf16> {
  // SHARED: tile-override.mlir:[[@LINE+2]]:8: error: two stages of this matmul-tile take 393216
  // SHARED-SAME: bytes of shared memory, but sm_86 has 101376
  %y = linalg.matmul ins(%a, %a : tensor<512x512xf16>, tensor<512x512xf16>)
      outs(%a : tensor<512x512xf16>) -> tensor<512x512xf16>
  return %y : tensor<512x512xf16>
}
