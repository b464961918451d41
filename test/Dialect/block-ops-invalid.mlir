// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.kernel @a_hint_against_a_virtual_layout inputs(memref<4x8xf32, strided<[1, 4]>>) {
  // expected-note @below {{the ref layout is that of a 'memref<4x8xf32>'}}
  fuse.block ref_layout #fuse.virtual<[4, 8]> {
    // expected-error @below {{claims 'same_as_ref' for #fuse.input<0>}}
    %x = fuse.read #fuse.input<0, same_as_ref> : f32
  }
}

// -----

fuse.kernel @the_stride_of_a_single_row_is_free inputs(memref<1x8xf32, strided<[99, 1]>>) {
  fuse.block ref_layout #fuse.virtual<[1, 8]> {
    %x = fuse.read #fuse.input<0, same_as_ref> : f32
  }
}

// -----

fuse.kernel @an_op_that_has_no_lowering inputs(memref<8xf16>) {
  fuse.block {
    %x = fuse.read #fuse.input<0> : f16
    // expected-error @below {{convert the value, and then apply the scale}}
    %y = arith.scaling_extf %x, %x : f16, f16 to f32
  }
}

// -----

fuse.kernel @a_false_shape inputs(memref<?x8xf16>) {
  // expected-error @below {{gives the shape [4, 9] to a buffer of shape [?, 8]}}
  // expected-note @below {{repeat the buffer's static sizes}}
  fuse.bind_shape #fuse.input<0> [4, 9]
}
