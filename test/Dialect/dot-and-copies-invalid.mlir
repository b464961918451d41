// RUN: fuse-opt %s --split-input-file --verify-diagnostics

func.func @vector(%a: tensor<16xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{works on matrices, but got 'tensor<16xf16>'}}
  %d = fuse.dot %a, %a into %c : tensor<16xf16>, tensor<16xf16>, tensor<16x8xf32> -> tensor<16x8xf32>
  return
}

// -----

func.func @depths(%a: tensor<16x8xf32>) {
  // expected-error @below {{multiplies 16x8 by 16x8, but 8 columns do not match 16 rows}}
  %d = fuse.dot %a, %a into %a : tensor<16x8xf32>, tensor<16x8xf32>, tensor<16x8xf32> -> tensor<16x8xf32>
  return
}

// -----

!t = tensor<8x8xf32>
func.func @accumulator(%a: !t, %c: tensor<16x8xf32>) {
  // expected-error @below {{adds a product of 8x8 to an accumulator of 16x8}}
  %d = fuse.dot %a, %a into %c : !t, !t, tensor<16x8xf32> -> !t
  return
}

// -----

!t = tensor<8x8xf32>
func.func @result(%a: !t) {
  // expected-error @below {{needs a result like its accumulator 'tensor<8x8xf32>'}}
  %d = fuse.dot %a, %a into %a : !t, !t, !t -> tensor<8x8xf64>
  return
}

// -----

!t = tensor<8x8xf32>
func.func @mixed_operands(%a: !t, %b: tensor<8x8xf16>) {
  // expected-error @below {{needs operands of one element type, but got 'f32' and 'f16'}}
  %d = fuse.dot %a, %b into %a : !t, tensor<8x8xf16>, !t -> !t
  return
}

// -----

!t = tensor<8x8xf16>
func.func @narrow_sums(%a: !t) {
  // expected-error @below {{accumulates in f32, f64, i32 or i64, but got 'f16'}}
  %d = fuse.dot %a, %a into %a : !t, !t, !t -> !t
  return
}

// -----

!t = tensor<8x8xf32>
func.func @integers_into_floats(%a: tensor<8x8xi8>, %c: !t) {
  // expected-error @below {{cannot accumulate products of 'i8' in 'f32'}}
  %d = fuse.dot %a, %a into %c : tensor<8x8xi8>, tensor<8x8xi8>, !t -> !t
  return
}

// -----

!t = tensor<8x8xf64>
func.func @tf32(%a: !t) {
  // expected-error @below {{can use tf32 only for f32 into f32}}
  %d = fuse.dot %a, %a into %a tf32 : !t, !t, !t -> !t
  return
}

// -----

!t = tensor<8x8xf32>
func.func @unsigned_floats(%a: !t) {
  // expected-error @below {{cannot read 'f32' as unsigned}}
  %d = fuse.dot %a, %a into %a unsigned_rhs : !t, !t, !t -> !t
  return
}

// -----

!t = tensor<16x16xf16>
!c = tensor<16x16xf32, #fuse.strided<2>>
func.func @strided_accumulator(%a: !t, %c: !c) {
  // expected-error @below {{Expected TiledLayout, got #fuse.strided<2>}}
  // expected-note @below {{cast to a type without a layout}}
  %d = fuse.dot %a, %a into %c : !t, !t, !c -> !c
  return
}

// -----

fuse.tile_kernel @swizzle_width() warps 1 {
  // expected-error @below {{needs a swizzle of 32, 64 or 128 bytes, but got 16}}
  %s = fuse.shared_alloc swizzle 16 : memref<8x64xf16, #gpu.address_space<workgroup>>
}

// -----

fuse.tile_kernel @swizzle_rows() warps 1 {
  // expected-error @below {{can swizzle only matrices with a multiple of 8 rows}}
  %s = fuse.shared_alloc swizzle 32 : memref<12x64xf16, #gpu.address_space<workgroup>>
}

// -----

fuse.tile_kernel @swizzle_columns() warps 1 {
  // expected-error @below {{has rows of 96 bytes, which a swizzle of 64 does not divide}}
  %s = fuse.shared_alloc swizzle 64 : memref<8x48xf16, #gpu.address_space<workgroup>>
}

// -----

fuse.tile_kernel @swizzle_offset() warps 1 {
  // expected-error @below {{is placed at 512, which is not a multiple of 1024}}
  %s = fuse.shared_alloc swizzle 128 at 512 : memref<8x64xf16, #gpu.address_space<workgroup>>
}

// -----

fuse.tile_kernel @broken_promise(%x: memref<100xf32>) warps 1 {
  %c70 = arith.constant 70 : index
  // expected-error @below {{but dimension 0 has no 32 elements from 70}}
  %t = fuse.load %x[%c70] in_bounds : memref<100xf32> -> tensor<32xf32>
}

// -----

fuse.tile_kernel @copy_to_global(%x: memref<64xf32>, %i: index) warps 1 {
  // expected-error @below {{copies only from global to shared memory}}
  fuse.async_copy %x[%i] to %x[%i] shape [32] : memref<64xf32> to memref<64xf32>
}

// -----

!s = memref<64xf32, #gpu.address_space<workgroup>>
fuse.tile_kernel @copy_converts(%x: memref<64xi32>, %i: index) warps 1 {
  %s = fuse.shared_alloc : !s
  // expected-error @below {{cannot copy 'i32' to 'f32'}}
  fuse.async_copy %x[%i] to %s[%i] shape [32] : memref<64xi32> to !s
}

// -----

!s = memref<64xf32, #gpu.address_space<workgroup>>
fuse.tile_kernel @copy_nothing(%x: memref<64xf32>, %i: index) warps 1 {
  %s = fuse.shared_alloc : !s
  // expected-error @below {{has an unfit window}}
  fuse.async_copy %x[%i] to %s[%i] shape [0] : memref<64xf32> to !s
}

// -----

!s = memref<64xf32, #gpu.address_space<workgroup>>
fuse.tile_kernel @gather_too_much(%x: memref<?xf32>, %i: index) warps 1 {
  %s = fuse.shared_alloc : !s
  %o = fuse.iota 0 : tensor<32xi32>
  // expected-error @below {{but dimension 0 has no 128 elements from 0}}
  fuse.async_gather %x[%o] length 4 to %s[%i] : memref<?xf32>, tensor<32xi32> to !s
}

// -----

!s = memref<64xf32, #gpu.address_space<workgroup>>
fuse.tile_kernel @gather_mask(%x: memref<?xf32>, %i: index) warps 1 {
  %s = fuse.shared_alloc : !s
  %o = fuse.iota 0 : tensor<32xi32>
  %m = arith.constant dense<true> : tensor<64xi1>
  // expected-error @below {{needs a mask with the shape of the offsets}}
  fuse.async_gather %x[%o] mask %m length 2 to %s[%i]
      : memref<?xf32>, tensor<32xi32>, tensor<64xi1> to !s
}

// -----

!s = memref<64xf32, #gpu.address_space<workgroup>>
fuse.tile_kernel @copy_for_each_element(%x: memref<64xf32>, %i: index) warps 1 {
  %s = fuse.shared_alloc : !s
  %o = fuse.iota 0 : tensor<32xi32>
  fuse.map(%o : tensor<32xi32>) {
  ^bb0(%e: i32):
    // expected-error @below {{needs all threads}}
    fuse.async_copy %x[%i] to %s[%i] shape [32] : memref<64xf32> to !s
    fuse.yield
  }
}
