// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.tile_kernel @iota_past_the_rank() warps 4 {
  // expected-error @below {{counts along dimension 2 of a tile of rank 2}}
  %x = fuse.iota 2 : tensor<64x8xi32>
}

// -----

fuse.tile_kernel @iota_too_narrow() warps 4 {
  // expected-error @below {{counts to 511, which does not fit 'i8'}}
  %x = fuse.iota 0 : tensor<512xi8>
}

// -----

fuse.tile_kernel @dynamic_tile() warps 4 {
  // expected-error @below {{a static, non-empty tensor}}
  %x = fuse.iota 0 : tensor<?xi32>
}

// -----

fuse.tile_kernel @broadcast_adds_a_dimension() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{changes the rank from 2 to 3}}
  // expected-note @below {{with fuse.reshape first}}
  %y = fuse.broadcast %x : tensor<64x8xi32> to tensor<64x8x2xi32>
}

// -----

fuse.tile_kernel @broadcast_grows_more_than_one() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{changes dimension 1 from 8 to 16}}
  %y = fuse.broadcast %x : tensor<64x8xi32> to tensor<64x16xi32>
}

// -----

fuse.tile_kernel @reshape_loses_elements() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{changes the number of elements from 512 to 64}}
  %y = fuse.reshape %x : tensor<64x8xi32> to tensor<64xi32>
}

// -----

fuse.tile_kernel @transpose_repeats_a_dimension() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs a permutation}}
  %y = fuse.transpose %x [0, 0] : tensor<64x8xi32> to tensor<64x64xi32>
}

// -----

fuse.tile_kernel @transpose_to_another_shape() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{gives the shape [8, 64]}}
  %y = fuse.transpose %x [1, 0] : tensor<64x8xi32> to tensor<64x8xi32>
}

// -----

fuse.tile_kernel @cast_to_a_splat() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32, #fuse.strided<4>>
  // expected-error @below {{cannot make a splat of a tile in #fuse.strided<4>}}
  // expected-note @below {{a splat comes from}}
  %y = fuse.layout_cast %x : tensor<64x8xi32, #fuse.strided<4>> to tensor<64x8xi32, #fuse.splat>
}

// -----

fuse.tile_kernel @load_of_a_splat(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{fuse.load has an unsupported layout: #fuse.splat}}
  // expected-note @below {{this tile has 512 elements}}
  // expected-note @below {{leave the layout to inference}}
  %x = fuse.load %m[%i, %i] : memref<?x?xi32> -> tensor<64x8xi32, #fuse.splat>
}

// -----

fuse.tile_kernel @gather_of_a_splat(%m: memref<?x?xi32>, %i: index) warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{fuse.gather has an unsupported layout: #fuse.splat}}
  // expected-note @below {{this tile has 512 elements}}
  // expected-note @below {{leave the layout to inference}}
  %y = fuse.gather %m[%x] : memref<?x?xi32>, tensor<64x8xi32> -> tensor<64x8xi32, #fuse.splat>
}

// -----

fuse.tile_kernel @window_lacks_an_offset(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{has 1 offsets for a buffer of rank 2}}
  %x = fuse.load %m[%i] : memref<?x?xi32> -> tensor<8xi32>
}

// -----

fuse.tile_kernel @window_of_higher_rank(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{has a tile of rank 3 but a buffer of rank 2}}
  %x = fuse.load %m[%i, %i] : memref<?x?xi32> -> tensor<2x2x2xi32>
}

// -----

fuse.tile_kernel @window_of_another_type(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{has a tile of 'f32' but a buffer of 'i32'}}
  %x = fuse.load %m[%i, %i] : memref<?x?xi32> -> tensor<8xf32>
}

// -----

fuse.tile_kernel @fill_of_another_type(%m: memref<?x?xi32>, %i: index) warps 4 {
  // expected-error @below {{fills a tile of 'i32' with 'index'}}
  %x = fuse.load %m[%i, %i] fill(%i : index) : memref<?x?xi32> -> tensor<8xi32>
}

// -----

fuse.tile_kernel @odd_alignment(%m: memref<?x?xi32>, %i: index) warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{alignment of 12 bytes, which is not a power of two}}
  fuse.store %x, %m[%i, %i] align 12 : tensor<64x8xi32>, memref<?x?xi32>
}

// -----

fuse.tile_kernel @run_past_the_rank(%m: memref<?x?xi32>, %i: index) warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{has runs along dimension 2 of a tile of rank 2}}
  fuse.scatter %x, %m[%x] run 2 : tensor<64x8xi32>, memref<?x?xi32>, tensor<64x8xi32>
}

// -----

fuse.tile_kernel @offsets_within_a_run(%m: memref<?x?xi32>, %i: index) warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs offsets of shape [64, 1]}}
  fuse.scatter %x, %m[%x] run 1 : tensor<64x8xi32>, memref<?x?xi32>, tensor<64x8xi32>
}

// -----

fuse.tile_kernel @mask_of_another_shape(%m: memref<?x?xi32>, %i: index) warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  %on = arith.constant dense<true> : tensor<64x1xi1>
  // expected-error @below {{needs a mask with the shape of the offsets or of the tile}}
  fuse.scatter %x, %m[%x] mask %on : tensor<64x8xi32>, memref<?x?xi32>, tensor<64x8xi32>, tensor<64x1xi1>
}

// -----

fuse.tile_kernel @order_repeats_a_dimension(%m: memref<?x?xi32>, %i: index) warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{must list distinct dimensions below 2}}
  fuse.scatter %x, %m[%x] order [1, 1] : tensor<64x8xi32>, memref<?x?xi32>, tensor<64x8xi32>
}

// -----

fuse.tile_kernel @map_without_a_shape() warps 4 {
  // expected-error @below {{needs an input, a mask or a result}}
  fuse.map() {
    fuse.yield
  }
}

// -----

fuse.tile_kernel @map_changes_the_shape() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs inputs, mask and results of shape [64, 8]}}
  %y = fuse.map(%x : tensor<64x8xi32>) -> tensor<512xi32> {
  ^bb0(%a: i32):
    fuse.yield %a : i32
  }
}

// -----

fuse.tile_kernel @map_takes_another_type() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs a region that takes ('i32'), but it takes ('f32')}}
  fuse.map(%x : tensor<64x8xi32>) {
  ^bb0(%a: f32):
    fuse.yield
  }
}

// -----

fuse.tile_kernel @map_yields_another_type() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs a region that yields ('f32'), but it yields ('i32')}}
  %y = fuse.map(%x : tensor<64x8xi32>) -> tensor<64x8xf32> {
  ^bb0(%a: i32):
    fuse.yield %a : i32
  }
}

// -----

fuse.tile_kernel @map_captures_a_tile() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  fuse.map(%x : tensor<64x8xi32>) {
  ^bb0(%a: i32):
    // expected-error @below {{uses a tile in a region that works on scalars}}
    %y = arith.addi %x, %x : tensor<64x8xi32>
    fuse.yield
  }
}
