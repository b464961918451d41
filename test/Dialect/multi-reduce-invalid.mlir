// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.tile_kernel @strided_source() warps 4 {
  // expected-note @below {{the source gets that layout here}}
  %x = fuse.iota 0 : tensor<64x8xi32, #fuse.strided<4>>
  // expected-error @below {{Unsupported layout: #fuse.strided<4>}}
  // expected-note @below {{to a tiled layout before the reduction, such as #fuse.tiled<}}
  %r = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32, #fuse.strided<4>>) -> tensor<64xi32>
}

// -----

fuse.tile_kernel @splat_source() warps 4 {
  // expected-note @below {{the source gets that layout here}}
  %x = arith.constant dense<1> : tensor<64x8xi32, #fuse.splat>
  // expected-error @below {{Unsupported layout: #fuse.splat}}
  // expected-note @below {{or leave the layout to inference}}
  %r = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32, #fuse.splat>) -> tensor<64xi32>
}

// -----

fuse.tile_kernel @wgmma_source_is_tiled() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32, #fuse.tiled<wgmma>>
  %r = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32, #fuse.tiled<wgmma>>) -> tensor<64xi32, #fuse.tiled<wgmma_row>>
}

// -----

fuse.tile_kernel @accumulator_in_another_layout() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-note @below {{the accumulator gets its layout here}}
  %a = arith.constant dense<0> : tensor<64xi32, #fuse.splat>
  // expected-error @below {{Output layout #fuse.tiled<wgmma_row> must match the accumulator layout #fuse.splat}}
  // expected-note @below {{or leave either layout to inference}}
  %r = fuse.multi_reduce <add> %x into %a dims [1]
      : (tensor<64x8xi32>, tensor<64xi32, #fuse.splat>) -> tensor<64xi32, #fuse.tiled<wgmma_row>>
}

// -----

fuse.tile_kernel @strided_result() warps 4 {
  %x = fuse.iota 0 : tensor<128x8xi32, #fuse.tiled<wgmma>>
  // expected-error @below {{Expected TiledLayout, got #fuse.strided<1>}}
  // expected-note @below {{reducing the source leaves #fuse.tiled<}}
  %r = fuse.multi_reduce <add> %x dims [1]
      : (tensor<128x8xi32, #fuse.tiled<wgmma>>) -> tensor<128xi32, #fuse.strided<1>>
}

// -----

fuse.tile_kernel @two_dimensions() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{Only 1 reduction dimension is supported.}}
  // expected-note @below {{this one names [0, 1]}}
  %r = fuse.multi_reduce <add> %x dims [0, 1] : (tensor<64x8xi32>) -> tensor<i32>
}

// -----

fuse.tile_kernel @dimension_past_the_rank() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{reduces dimension 2 of a tile of rank 2}}
  %r = fuse.multi_reduce <add> %x dims [2] : (tensor<64x8xi32>) -> tensor<64xi32>
}

// -----

fuse.tile_kernel @integer_kind_of_floats() warps 4 {
  %x = arith.constant dense<1.0> : tensor<64xf32>
  // expected-error @below {{Unsupported reduction kind: maxsi}}
  // expected-note @below {{the kinds for 'f32' are add, mul, minnumf}}
  %r = fuse.multi_reduce <maxsi> %x dims [0] : (tensor<64xf32>) -> tensor<f32>
}

// -----

fuse.tile_kernel @float_kind_of_integers() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{Unsupported reduction kind: maximumf}}
  // expected-note @below {{the kinds for 'i32' are add, mul, minsi}}
  %r = fuse.multi_reduce <maximumf> %x dims [1] : (tensor<64x8xi32>) -> tensor<64xi32>
}

// -----

fuse.tile_kernel @neither_kind_nor_combiner() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs either a kind or a combiner region}}
  %r = fuse.multi_reduce %x dims [1] : (tensor<64x8xi32>) -> tensor<64xi32>
}

// -----

fuse.tile_kernel @kind_of_two_sources() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs a combiner region for several sources}}
  %r:2 = fuse.multi_reduce <add> %x, %x dims [1]
      : (tensor<64x8xi32>, tensor<64x8xi32>) -> (tensor<64xi32>, tensor<64xi32>)
}

// -----

fuse.tile_kernel @result_keeps_the_dimension() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs results of shape [64]}}
  %r = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32>) -> tensor<64x1xi32>
}

// -----

fuse.tile_kernel @result_of_another_type() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs results with the sources' element types ('i32')}}
  %r = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32>) -> tensor<64xi64>
}

// -----

fuse.tile_kernel @combiner_takes_one_side() warps 4 {
  %x = fuse.iota 0 : tensor<64x8xi32>
  // expected-error @below {{needs a region that takes ('i32', 'i32')}}
  %r = fuse.multi_reduce %x dims [1] : (tensor<64x8xi32>) -> tensor<64xi32> {
  ^bb0(%a: i32):
    fuse.yield %a : i32
  }
}
