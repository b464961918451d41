// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.tile_kernel @yields_another_layout() warps 4 {
  // expected-error @below {{Array layout mismatch: expected #fuse.tiled<wgmma> got #fuse.strided<4>.}}
  // expected-note @below {{result 0 is declared as}}
  // expected-note @below {{put a fuse.layout_cast to the declared layout inside the region}}
  %r = fuse.inline() -> tensor<64x8xi32, #fuse.strided<4>> {
    // expected-note @below {{the region produces}}
    %y = arith.constant dense<0> : tensor<64x8xi32, #fuse.tiled<wgmma>>
    fuse.yield %y : tensor<64x8xi32, #fuse.tiled<wgmma>>
  }
}

// -----

fuse.tile_kernel @yields_another_spelling_of_the_layout() warps 4 {
  %r = fuse.inline() -> tensor<64x8xi32, #fuse.tiled<mma_acc_4x1>> {
    %y = fuse.iota 0 : tensor<64x8xi32, #fuse.tiled<wgmma>>
    fuse.yield %y : tensor<64x8xi32, #fuse.tiled<wgmma>>
  }
}

// -----

fuse.tile_kernel @yields_another_element_type() warps 4 {
  // expected-error @below {{Array dtype mismatch: expected i16 got i32.}}
  // expected-note @below {{result 0 is declared as}}
  // expected-note @below {{convert the elements}}
  %r = fuse.inline() -> tensor<64x8xi32, #fuse.strided<4>> {
    // expected-note @below {{the region produces}}
    %y = arith.constant dense<0> : tensor<64x8xi16, #fuse.strided<4>>
    fuse.yield %y : tensor<64x8xi16, #fuse.strided<4>>
  }
}

// -----

fuse.tile_kernel @yields_another_shape() warps 4 {
  // expected-error @below {{Array shape mismatch: expected (64, 8) got (512,).}}
  // expected-note @below {{result 0 is declared as}}
  // expected-note @below {{reshape the tile}}
  %r = fuse.inline() -> tensor<64x8xi32, #fuse.strided<4>> {
    // expected-note @below {{the region produces}}
    %y = arith.constant dense<0> : tensor<512xi32, #fuse.strided<4>>
    fuse.yield %y : tensor<512xi32, #fuse.strided<4>>
  }
}

// -----

fuse.tile_kernel @yields_a_buffer_for_a_tile(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{Unexpected type 'tensor<64x8xi32, #fuse.strided<4>>' for value %}}
  // expected-note @below {{result 0 is declared as}}
  // expected-note @below {{declares and yields tiles only}}
  %r = fuse.inline(%m : memref<?x?xi32>) -> tensor<64x8xi32, #fuse.strided<4>> {
  // expected-note @below {{the region produces}}
  ^bb0(%b: memref<?x?xi32>):
    fuse.yield %b : memref<?x?xi32>
  }
}

// -----

fuse.tile_kernel @yields_a_tile_for_a_buffer() warps 4 {
  // expected-error @below {{Unexpected type 'memref<8xi32>' for value %}}
  // expected-note @below {{result 0 is declared as}}
  // expected-note @below {{declares and yields tiles only}}
  %r = fuse.inline() -> memref<8xi32> {
    // expected-note @below {{the region produces}}
    %y = arith.constant dense<0> : tensor<64x8xi32, #fuse.strided<4>>
    fuse.yield %y : tensor<64x8xi32, #fuse.strided<4>>
  }
}

// -----

fuse.tile_kernel @result_without_a_layout() warps 4 {
  // expected-error @below {{inline_mgpu_p only supports plgpu.ShapeDtypeStruct return types.}}
  // expected-note @below {{must be a tile with a static shape, an element type and a layout}}
  %r = fuse.inline() -> tensor<64x8xi32> {
    %y = fuse.iota 0 : tensor<64x8xi32, #fuse.strided<4>>
    fuse.yield %y : tensor<64x8xi32, #fuse.strided<4>>
  }
}

// -----

fuse.tile_kernel @yields_too_little() warps 4 {
  // expected-error @below {{declares 1 results, but its region yields 0}}
  %r = fuse.inline() -> tensor<64x8xi32, #fuse.strided<4>> {
    fuse.yield
  }
}

// -----

fuse.tile_kernel @operand_in_another_layout() warps 4 {
  // expected-note @below {{the operand gets the layout #fuse.tiled<wgmma> here}}
  %x = fuse.iota 0 : tensor<64x8xi32, #fuse.tiled<wgmma>>
  // expected-error @below {{Unexpected layout for %0 (expected: #fuse.strided<4>)}}
  // expected-note @below {{leave the operand's layout to inference}}
  fuse.inline(%x : tensor<64x8xi32, #fuse.tiled<wgmma>>) {
  ^bb0(%t: tensor<64x8xi32, #fuse.strided<4>>):
    fuse.yield
  }
}

// -----

fuse.tile_kernel @operand_without_a_declaration() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{Mismatched type shape: 1 != 0}}
  // expected-note @below {{each operand needs one declaration}}
  fuse.inline(%x : tensor<64x8xi32>) {
    fuse.yield
  }
}

// -----

fuse.tile_kernel @tile_for_a_buffer() warps 4 {
  // expected-note @below {{the operand is defined here}}
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{Mismatched type: 'tensor<64x8xi32>', 'memref<8xi32>'}}
  fuse.inline(%x : tensor<64x8xi32>) {
  // expected-note @below {{it is declared here}}
  ^bb0(%b: memref<8xi32>):
    fuse.yield
  }
}

// -----

// expected-note @below {{the operand is defined here}}
fuse.tile_kernel @buffer_for_a_tile(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{Mismatched type: 'memref<?x?xi32>', 'tensor<64x8xi32, #fuse.strided<4>>'}}
  fuse.inline(%m : memref<?x?xi32>) {
  // expected-note @below {{it is declared here}}
  ^bb0(%t: tensor<64x8xi32, #fuse.strided<4>>):
    fuse.yield
  }
}

// -----

fuse.tile_kernel @argument_without_a_layout() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{inline_mgpu_p only supports only SomeLayout and RefType arg types.}}
  // expected-note @below {{declare a tile with a layout, or a memref}}
  fuse.inline(%x : tensor<64x8xi32>) {
  // expected-note @below {{argument 0 is declared as 'tensor<64x8xi32>'}}
  ^bb0(%t: tensor<64x8xi32>):
    fuse.yield
  }
}

// -----

fuse.tile_kernel @captures_a_tile() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-note @below {{pass it as an operand}}
  fuse.inline() {
    // expected-error @below {{uses a tile or a buffer from outside fuse.inline}}
    %y = arith.addi %x, %x : tensor<64x8xi32>
    fuse.yield
  }
}

// -----

fuse.tile_kernel @unpack_outside() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32, #fuse.strided<4>>
  // expected-error @below {{is valid only inside fuse.inline}}
  %v = fuse.unpack %x : tensor<64x8xi32, #fuse.strided<4>> to vector<4xi32>
}

// -----

fuse.tile_kernel @pack_of_too_few_registers() warps 4 {
  fuse.inline() {
    %v = arith.constant dense<0> : vector<2xi32>
    // expected-error @below {{has a vector of 2 elements, but each thread holds 4}}
    %t = fuse.pack %v : vector<2xi32> to tensor<64x8xi32, #fuse.strided<4>>
    fuse.yield
  }
}
