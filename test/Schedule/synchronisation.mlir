// Waits and barriers that no run misses: a later pass makes up for them at a
// cost, or only some layouts need them.

// DEFINE: %{schedule} = fuse-opt %s --fuse-form-kernels --fuse-infer-ref-layout --fuse-schedule
// RUN: %{schedule}=chip=sm_80 | FileCheck %s --check-prefixes=CHECK,COPIES
// RUN: %{schedule}=chip=sm_90a | FileCheck %s --check-prefixes=CHECK,TMA

// Layout inference may give one element's load and store to different threads.
// CHECK-LABEL: fuse.tile_kernel @accumulate
// CHECK: fuse.gather
// CHECK: fuse.multi_reduce
// CHECK: fuse.barrier
// CHECK-NOT: fuse.gather
// CHECK: fuse.scatter
!totals = memref<40x1xi32>
!rows = memref<40x128xi32>
fuse.kernel @accumulate inputs(!totals, !rows) outputs(!totals) {
  fuse.reduce add #fuse.input<1> init #fuse.input<0> dims [1] -> #fuse.local<0>
  fuse.block {
    %total = fuse.read #fuse.local<0> : i32
    fuse.write %total, #fuse.output<0> : i32
  }
}

func.func @in_place(%totals: !totals, %x: !rows) {
  fuse.launch @accumulate ins(%totals, %x : !totals, !rows) outs(%totals : !totals)
  return
}

// CHECK-LABEL: fuse.tile_kernel @product
// The epilogue can take the ring's memory only once no copy is in flight.
// COPIES: fuse.dot
// COPIES: fuse.async_wait{{$}}
// COPIES: fuse.scatter

// A barrier after the results were made would keep them all in registers.
// TMA: fuse.tma_wait
// TMA-NEXT: fuse.barrier
// TMA: arith.truncf
// TMA: fuse.tma_store
!matrix = tensor<4096x4096xf16>
func.func @product(%a: !matrix, %b: !matrix) -> !matrix {
  %zeros = arith.constant dense<0.0> : tensor<4096x4096xf32>
  %sums = linalg.matmul ins(%a, %b : !matrix, !matrix)
      outs(%zeros : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  %y = arith.truncf %sums : tensor<4096x4096xf32> to !matrix
  return %y : !matrix
}
