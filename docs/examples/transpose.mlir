// The transpose of a matrix, written at tile level with no layout at all. Both
// the load and the store want their lanes along a row, so inference puts one
// cast between them.

fuse.tile_kernel @flip(%in: memref<512x256xf16>, %out: memref<256x512xf16>) warps 4 {
  %c64 = arith.constant 64 : index
  %x = gpu.block_id x
  %y = gpu.block_id y
  %row = arith.muli %x, %c64 : index
  %column = arith.muli %y, %c64 : index
  %tile = fuse.load %in[%row, %column] : memref<512x256xf16> -> tensor<64x64xf16>
  %flipped = fuse.transpose %tile [1, 0] : tensor<64x64xf16> to tensor<64x64xf16>
  fuse.store %flipped, %out[%column, %row] : tensor<64x64xf16>, memref<256x512xf16>
}

func.func @transpose(%in: tensor<512x256xf16>) -> tensor<256x512xf16> {
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %empty = tensor.empty() : tensor<256x512xf16>
  %out = fuse.launch @flip grid(%c8, %c4)
      ins(%in : tensor<512x256xf16>) outs(%empty : tensor<256x512xf16>)
  return %out : tensor<256x512xf16>
}
