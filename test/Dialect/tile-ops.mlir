// RUN: fuse-opt %s | fuse-opt | FileCheck %s
// RUN: fuse-opt %s --mlir-print-op-generic | fuse-opt | FileCheck %s
// RUN: fuse-opt %s --emit-bytecode | fuse-opt | FileCheck %s

// CHECK-LABEL: @shapes
fuse.tile_kernel @shapes(%n: i32) warps 4 {
  // CHECK: fuse.iota 1 : tensor<64x8xi32>
  %0 = fuse.iota 1 : tensor<64x8xi32>
  // CHECK: fuse.splat %{{.+}} : tensor<64xi32>
  %1 = fuse.splat %n : tensor<64xi32>
  // CHECK: fuse.reshape %{{.+}} : tensor<64xi32> to tensor<64x1xi32>
  %2 = fuse.reshape %1 : tensor<64xi32> to tensor<64x1xi32>
  // CHECK: fuse.broadcast %{{.+}} : tensor<64x1xi32> to tensor<64x8xi32>
  %3 = fuse.broadcast %2 : tensor<64x1xi32> to tensor<64x8xi32>
  // CHECK: fuse.transpose %{{.+}} [1, 0] : tensor<64x8xi32> to tensor<8x64xi32>
  %4 = fuse.transpose %3 [1, 0] : tensor<64x8xi32> to tensor<8x64xi32>
  // CHECK: fuse.layout_cast %{{.+}} to tensor<64x8xi32, #fuse.strided<4>>
  %5 = fuse.layout_cast %0 : tensor<64x8xi32> to tensor<64x8xi32, #fuse.strided<4>>
}

// CHECK-LABEL: @windows
fuse.tile_kernel @windows(%m: memref<?x?xf32>, %i: index, %f: f32) warps 4 {
  // CHECK: fuse.load %{{.+}}[%{{.+}}, %{{.+}}] : memref<?x?xf32> -> tensor<8xf32>
  %0 = fuse.load %m[%i, %i] : memref<?x?xf32> -> tensor<8xf32>
  // CHECK: fuse.load %{{.+}} fill(%{{.+}} : f32) align 16 : memref
  %1 = fuse.load %m[%i, %i] fill(%f : f32) align 16 : memref<?x?xf32> -> tensor<64x8xf32>
  // CHECK: fuse.store %{{.+}} align 8 : tensor<64x8xf32>, memref<?x?xf32>
  fuse.store %1, %m[%i, %i] align 8 : tensor<64x8xf32>, memref<?x?xf32>
}

// CHECK-LABEL: @offsets
fuse.tile_kernel @offsets(%m: memref<?xf32>) warps 4 {
  %at = fuse.iota 0 : tensor<512x1xi32>
  %on = arith.constant dense<true> : tensor<512x1xi1>
  // CHECK: fuse.gather %{{.+}}[%{{[0-9]+}}] : memref<?xf32>, tensor<512x1xi32> -> tensor<512x1xf32>
  %0 = fuse.gather %m[%at] : memref<?xf32>, tensor<512x1xi32> -> tensor<512x1xf32>
  // CHECK: fuse.gather %{{.+}} mask %{{.+}} run 1 align 16 order [1, 0] :
  %1 = fuse.gather %m[%at] mask %on run 1 align 16 order [1, 0]
      : memref<?xf32>, tensor<512x1xi32>, tensor<512x1xi1> -> tensor<512x4xf32>
  // CHECK: fuse.scatter %{{.+}} mask %{{.+}} run 1 : tensor<512x4xf32>, memref<?xf32>
  fuse.scatter %1, %m[%at] mask %on run 1
      : tensor<512x4xf32>, memref<?xf32>, tensor<512x1xi32>, tensor<512x1xi1>
}

// CHECK-LABEL: @regions
fuse.tile_kernel @regions() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // CHECK: fuse.multi_reduce <add> %{{.+}} dims [1] : (tensor<64x8xi32>) -> tensor<64xi32>
  %0 = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32>) -> tensor<64xi32>
  // CHECK: fuse.multi_reduce %{{.+}} into %{{.+}} dims [1]
  // CHECK-NEXT: ^bb0(%{{.+}}: i32, %[[RIGHT:.+]]: i32):
  // CHECK-NEXT: fuse.yield %[[RIGHT]]
  %1 = fuse.multi_reduce %x into %0 dims [1] : (tensor<64x8xi32>, tensor<64xi32>) -> tensor<64xi32> {
  ^bb0(%left: i32, %right: i32):
    fuse.yield %right : i32
  }
  %on = arith.cmpi ne, %0, %1 : tensor<64xi32>
  // CHECK: fuse.map(%{{.+}} : tensor<64xi32>) mask(%{{.+}} : tensor<64xi1>) -> tensor<64xi32> {
  %2 = fuse.map(%1 : tensor<64xi32>) mask(%on : tensor<64xi1>) -> tensor<64xi32> {
  ^bb0(%a: i32):
    fuse.yield %a : i32
  }
  // CHECK: fuse.inline(%{{.+}} : tensor<64x8xi32>) -> tensor<64x8xi32, #fuse.strided<4>> {
  %3 = fuse.inline(%x : tensor<64x8xi32>) -> tensor<64x8xi32, #fuse.strided<4>> {
  ^bb0(%t: tensor<64x8xi32, #fuse.strided<4>>):
    // CHECK: fuse.unpack %{{.+}} to vector<4xi32>
    %mine = fuse.unpack %t : tensor<64x8xi32, #fuse.strided<4>> to vector<4xi32>
    // CHECK: fuse.pack %{{.+}} : vector<4xi32> to
    %all = fuse.pack %mine : vector<4xi32> to tensor<64x8xi32, #fuse.strided<4>>
    fuse.yield %all : tensor<64x8xi32, #fuse.strided<4>>
  }
}

!ring = memref<2x32x32xi8, #gpu.address_space<workgroup>>
// CHECK-LABEL: @products
fuse.tile_kernel @products(%x: memref<?x?xi8>, %i: index) warps 4 {
  // CHECK: fuse.shared_alloc swizzle 32 :
  %s = fuse.shared_alloc swizzle 32 : !ring
  // CHECK: fuse.async_copy %{{.+}}] to %{{.+}}] shape [32, 32] align 16 in_bounds :
  fuse.async_copy %x[%i, %i] to %s[%i, %i, %i] shape [32, 32] align 16 in_bounds
      : memref<?x?xi8> to !ring
  %o = fuse.iota 0 : tensor<32x2xi32>
  %m = arith.cmpi eq, %o, %o : tensor<32x2xi32>
  // CHECK: fuse.async_gather %{{.+}}] mask %{{.+}} length 16 align 16 to %{{.+}}] :
  fuse.async_gather %x[%o] mask %m length 16 align 16 to %s[%i, %i, %i]
      : memref<?x?xi8>, tensor<32x2xi32>, tensor<32x2xi1> to !ring
  // CHECK-NEXT: fuse.async_commit
  fuse.async_commit
  // CHECK-NEXT: fuse.async_wait keep 2
  fuse.async_wait keep 2
  // CHECK-NEXT: fuse.async_wait{{$}}
  fuse.async_wait
  // CHECK-NEXT: fuse.load %{{.+}}] in_bounds :
  %a = fuse.load %s[%i, %i, %i] in_bounds : !ring -> tensor<32x32xi8>
  %c = fuse.iota 0 : tensor<32x32xi32>
  // CHECK: fuse.dot %{{.+}} into %{{.+}} unsigned_lhs :
  %d = fuse.dot %a, %a into %c unsigned_lhs
      : tensor<32x32xi8>, tensor<32x32xi8>, tensor<32x32xi32> -> tensor<32x32xi32>
}
