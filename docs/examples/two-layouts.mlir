// The row sums of a + b, written at tile level. The two loads are pinned to
// different layouts and meet in the addition, so the pipeline inserts a cast.
// To see it:
//
//   fuse-opt two-layouts.mlir --fuse-infer-layouts --fuse-insert-layout-casts

!flat = tensor<64x64xf16, #fuse.strided<8>>
!fragments = tensor<64x64xf16, #fuse.tiled<wgmma>>

fuse.tile_kernel @add_and_sum(%a: memref<?x64xf16>, %b: memref<?x64xf16>,
                              %sums: memref<?xf32>) warps 4 {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %block = gpu.block_id x
  %row = arith.muli %block, %c64 : index

  // Rows past the end of a buffer are neither read nor written.
  %pinned_a = fuse.load %a[%row, %c0] : memref<?x64xf16> -> !flat
  %pinned_b = fuse.load %b[%row, %c0] : memref<?x64xf16> -> !fragments

  // From here on the types have no layouts, which leaves them to inference.
  %x = fuse.layout_cast %pinned_a : !flat to tensor<64x64xf16>
  %y = fuse.layout_cast %pinned_b : !fragments to tensor<64x64xf16>
  %sum = arith.addf %x, %y : tensor<64x64xf16>
  %wide = arith.extf %sum : tensor<64x64xf16> to tensor<64x64xf32>
  %rows = fuse.multi_reduce <add> %wide dims [1]
      : (tensor<64x64xf32>) -> tensor<64xf32>
  fuse.store %rows, %sums[%row] : tensor<64xf32>, memref<?xf32>
}

func.func @row_sums(%a: tensor<?x64xf16>, %b: tensor<?x64xf16>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %rows = tensor.dim %a, %c0 : tensor<?x64xf16>
  %blocks = arith.ceildivui %rows, %c64 : index
  %empty = tensor.empty(%rows) : tensor<?xf32>
  %sums = fuse.launch @add_and_sum grid(%blocks)
      ins(%a, %b : tensor<?x64xf16>, tensor<?x64xf16>)
      outs(%empty : tensor<?xf32>)
  return %sums : tensor<?xf32>
}
