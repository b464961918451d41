fuse.kernel @steps
    inputs(memref<?x64xf32>, memref<?xf32, strided<[?], offset: ?>>, memref<64x?xf32>)
    outputs(memref<?x64xf32>, memref<64x?xf32>) scalars(f32) sizes(%n) index_bits 64 {
  fuse.bind_shape #fuse.output<1> [64, %n]
  fuse.block [%n, 64] ref_layout #fuse.concrete<#fuse.input<0>> width 4 {
    %x = fuse.read #fuse.input<0, is_ref> : f32
    %i = fuse.index 0
    %row = fuse.read #fuse.input<1> at affine_map<(i, j)[k] -> (k)> [%i] : f32
    %sum = arith.addf %x, %row : f32
    fuse.write %sum, #fuse.local<0> : f32
    fuse.write %x, #fuse.output<0, same_as_ref> : f32
  }
  fuse.reduce maximumf #fuse.local<0> dims [1] -> #fuse.local<1>
  fuse.reduce add #fuse.local<0> init #fuse.scalar<0> dims [1] -> #fuse.local<2>
  fuse.reduce associative #fuse.input<0>, #fuse.local<0>
      init #fuse.literal<0.5 : f32>, #fuse.local<1> dims [1] -> #fuse.local<3>, #fuse.local<4> {
  ^bb0(%a: f32, %b: f32, %x: f32, %y: f32):
    fuse.yield %a, %y : f32, f32
  }
  fuse.block ref_layout #fuse.virtual<[#fuse.scalar_shape<0>, 64]> {
    %last = fuse.read #fuse.local<4> : f32
    %swapped = fuse.read #fuse.swap_dims<#fuse.input<2>, 0, 1> : f32
    %reshaped = fuse.read #fuse.reshaped<#fuse.input<2>, [#fuse.scalar_shape<0>, 64]> : f32
    %y = math.fma %last, %swapped, %reshaped : f32
    fuse.write %y, #fuse.output<1> at affine_map<(i, j) -> (j, i)> : f32
  }
}

fuse.kernel @product
    inputs(memref<8x8xi32>, memref<f16>, memref<4x16xi32>, memref<2x16xf16>, memref<16xf32>)
    outputs(memref<8x16xf32>) {
  fuse.matmul #fuse.quantized<#fuse.input<0>, scales = #fuse.input<1>, bits = 8, packed_dim = 1>,
      #fuse.quantized<#fuse.input<2>, scales = #fuse.input<3>, bits = 4, packed_dim = 0,
                      block = [16, 1]>
      acc #fuse.input<4> -> #fuse.local<0> : f32
  fuse.block {
    %y = fuse.read #fuse.local<0> : f32
    fuse.write %y, #fuse.output<0> : f32
  }
}

func.func @host(%x: tensor<?x64xf32>, %rows: tensor<?xf32>, %t: tensor<64x?xf32>, %a: f32,
                %n: index) -> (tensor<?x64xf32>, tensor<64x?xf32>) {
  %y:2 = fuse.launch @steps ins(%x, %rows, %t : tensor<?x64xf32>, tensor<?xf32>, tensor<64x?xf32>)
      outs(%x, %t : tensor<?x64xf32>, tensor<64x?xf32>) scalars(%a : f32) sizes(%n)
  return %y#0, %y#1 : tensor<?x64xf32>, tensor<64x?xf32>
}
