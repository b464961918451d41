// An embedding lookup and an RMS norm as one block-level kernel: a gather, a
// reduction with elementwise work before and after, and a broadcast back.

fuse.kernel @embed inputs(memref<1000x256xf16>, memref<?x1xi32>) outputs(memref<?x256xf16>)
    scalars(f32) {
  fuse.block ref_layout #fuse.concrete<#fuse.output<0>> {
    %narrow = fuse.read #fuse.input<1> : i32
    %token = arith.index_cast %narrow : i32 to index
    %rows = arith.constant 1000 : index
    %exists = arith.cmpi ult, %token, %rows : index
    cf.assert %exists, "a token is not in the table"
    %half = fuse.read #fuse.input<0> at affine_map<(i, j)[row] -> (row, j)> [%token] : f16
    %x = arith.extf %half : f16 to f32
    %square = arith.mulf %x, %x : f32
    fuse.write %x, #fuse.local<0> : f32
    fuse.write %square, #fuse.local<1> : f32
  }

  fuse.reduce add #fuse.local<1> dims [1] -> #fuse.local<2>

  fuse.block {
    %x = fuse.read #fuse.local<0> : f32
    %sum = fuse.read #fuse.local<2> : f32
    %count = fuse.read #fuse.literal<256.0 : f32> : f32
    %epsilon = fuse.read #fuse.scalar<0> : f32
    %mean = arith.divf %sum, %count : f32
    %padded = arith.addf %mean, %epsilon : f32
    %scale = math.rsqrt %padded : f32
    %y = arith.mulf %x, %scale : f32
    %half = arith.truncf %y : f32 to f16
    fuse.write %half, #fuse.output<0> : f16
  }
}

func.func @main(%table: tensor<1000x256xf16>, %tokens: tensor<?x1xi32>, %epsilon: f32)
    -> tensor<?x256xf16> {
  %c0 = arith.constant 0 : index
  %count = tensor.dim %tokens, %c0 : tensor<?x1xi32>
  %empty = tensor.empty(%count) : tensor<?x256xf16>
  %y = fuse.launch @embed ins(%table, %tokens : tensor<1000x256xf16>, tensor<?x1xi32>)
      outs(%empty : tensor<?x256xf16>) scalars(%epsilon : f32)
  return %y : tensor<?x256xf16>
}
