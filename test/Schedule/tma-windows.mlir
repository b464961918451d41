// RUN: fuse-opt %s --fuse-infer-ref-layout --fuse-schedule=chip=sm_90a | FileCheck %s

!lhs = memref<128x64xf16>

// TMA would also write columns 70 and 71, which are not the kernel's.
// CHECK-LABEL: fuse.tile_kernel @rows_end_inside_16_bytes
// CHECK-NOT: fuse.tma_store
// CHECK: fuse.wgmma_result
// CHECK-NOT: fuse.tma_store
fuse.kernel @rows_end_inside_16_bytes inputs(!lhs, memref<64x70xf16, strided<[1, 64]>>)
    outputs(memref<128x70xf32, strided<[128, 1]>>) {
  fuse.matmul #fuse.input<0>, #fuse.input<1> -> #fuse.local<0> : f32
  fuse.block {
    %x = fuse.read #fuse.local<0> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}

// CHECK-LABEL: fuse.tile_kernel @rows_end_after_16_bytes
// CHECK: fuse.tma_store
fuse.kernel @rows_end_after_16_bytes inputs(!lhs, memref<64x72xf16, strided<[1, 64]>>)
    outputs(memref<128x72xf32, strided<[128, 1]>>) {
  fuse.matmul #fuse.input<0>, #fuse.input<1> -> #fuse.local<0> : f32
  fuse.block {
    %x = fuse.read #fuse.local<0> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}

!view = memref<128x64xf16, strided<[64, 1], offset: ?>>
fuse.kernel @moved inputs(!view, memref<64x128xf16>) outputs(memref<128x128xf32>) {
  fuse.matmul #fuse.input<0>, #fuse.input<1> -> #fuse.local<0> : f32
  fuse.block {
    %x = fuse.read #fuse.local<0> : f32
    fuse.write %x, #fuse.output<0> : f32
  }
}

// CHECK-LABEL: func @offset_must_fit_32_bits
// CHECK: %[[LIMIT:.+]] = arith.constant 2130706432 : index
// CHECK: arith.cmpi sle, %{{.+}}, %[[LIMIT]]
// CHECK: scf.if
// CHECK: fuse.launch @moved_v0 {{.*}} scalars(%{{.+}} : i32)
// CHECK: else
// CHECK: fuse.launch @moved_v1
func.func @offset_must_fit_32_bits(%a: !view, %b: memref<64x128xf16>, %c: memref<128x128xf32>) {
  fuse.launch @moved ins(%a, %b : !view, memref<64x128xf16>) outs(%c : memref<128x128xf32>)
  return
}
