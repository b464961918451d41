// A bias and a ReLU, in place, on an NCHW view of NHWC memory. The kernel names
// no order: inference walks the channels fastest, as memory does.

!nchw = memref<8x64x14x14xf32, strided<[12544, 1, 896, 64]>>

fuse.kernel @bias_relu inputs(!nchw, memref<64x1x1xf32>) outputs(!nchw) {
  fuse.block {
    %x = fuse.read #fuse.input<0> : f32
    %bias = fuse.read #fuse.input<1> : f32
    %zero = fuse.read #fuse.literal<0.0 : f32> : f32
    %sum = arith.addf %x, %bias : f32
    %y = arith.maximumf %sum, %zero : f32
    fuse.write %y, #fuse.output<0> : f32
  }
}

func.func @main(%images: memref<8x14x14x64xf32>, %bias: memref<64x1x1xf32>) {
  %view = memref.transpose %images (n, h, w, c) -> (n, c, h, w) : memref<8x14x14x64xf32> to !nchw
  fuse.launch @bias_relu ins(%view, %bias : !nchw, memref<64x1x1xf32>) outs(%view : !nchw)
  return
}
