fuse.kernel @columns inputs(memref<8x?xui8>) outputs(memref<8x?xsi8>) in_bounds {
  fuse.block width 8 axis 0 {
    %x = fuse.read #fuse.input<0> : i8
    fuse.write %x, #fuse.output<0> : i8
  }
}
