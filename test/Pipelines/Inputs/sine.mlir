fuse.tile_kernel @sine(%in: memref<128xf64>, %out: memref<128xf64>) warps 2
    attributes {fuse.report = {schedule = "by hand", boundary = "one\nand another"}} {
  %c0 = arith.constant 0 : index
  %x = fuse.load %in[%c0] : memref<128xf64> -> tensor<128xf64>
  %y = math.sin %x : tensor<128xf64>
  fuse.store %y, %out[%c0] : tensor<128xf64>, memref<128xf64>
}
func.func @main(%angles: tensor<128xf64>) -> tensor<128xf64> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<128xf64>
  %r = fuse.launch @sine grid(%c1) ins(%angles : tensor<128xf64>) outs(%e : tensor<128xf64>)
  return %r : tensor<128xf64>
}
