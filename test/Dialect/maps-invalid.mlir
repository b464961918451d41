// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.kernel @before_the_start inputs(memref<?xf32>) {
  fuse.block ref_layout #fuse.virtual<#fuse.input<0>> {
    %c1 = arith.constant 1 : index
    // expected-error @below {{is out of bounds: point [0] lies before the start of dimension 0 of [?]}}
    // expected-note @below {{pad by reading under an scf.if}}
    %x = fuse.read #fuse.input<0> at affine_map<(i)[s] -> (i - s)> [%c1] : f32
  }
}

// -----

fuse.kernel @between_the_corners inputs(memref<7xf32>) {
  fuse.block [10] {
    // expected-error @below {{point [7] lies past the end of dimension 0 of [7]}}
    // expected-note @below {{correct the map or the extents}}
    %x = fuse.read #fuse.input<0> at affine_map<(i) -> (i mod 8)> : f32
  }
}

// -----

fuse.kernel @an_empty_block_reads_nothing inputs(memref<7xf32>) {
  fuse.block [0, 10] {
    %x = fuse.read #fuse.input<0> at affine_map<(i, j) -> (j)> : f32
  }
}

// -----

fuse.kernel @a_constant_divisor_of_zero inputs(memref<7xf32>) {
  %c0 = arith.constant 0 : index
  fuse.block [7] {
    // expected-error @below {{has a map whose divisor is not positive}}
    %x = fuse.read #fuse.input<0> at affine_map<(i)[s] -> (i floordiv s)> [%c0] : f32
  }
}

// -----

fuse.kernel @a_dropped_dimension outputs(memref<?xf32>) sizes(%n, %m) {
  fuse.block [%n, %m] {
    %x = arith.constant 1.0 : f32
    // expected-error @below {{writes one element at point}}
    // expected-note @below {{combine the points with a fuse.reduce}}
    fuse.write %x, #fuse.output<0> at affine_map<(i, j)[m] -> (i + m)> [%m] : f32
  }
}

// -----

fuse.kernel @overlapping_parts outputs(memref<15xf32>) {
  fuse.block [8] {
    %x = arith.constant 1.0 : f32
    // expected-note @below {{the second of those is a point of this write}}
    fuse.write %x, #fuse.output<0> at affine_map<(i) -> (i)> : f32
    // expected-error @below {{writes one element at point [0] and at point [7]}}
    fuse.write %x, #fuse.output<0> at affine_map<(i) -> (i + 7)> : f32
  }
}

// -----

fuse.kernel @interleaved_parts_are_apart outputs(memref<16xf32>) {
  fuse.block [8] {
    %x = arith.constant 1.0 : f32
    fuse.write %x, #fuse.output<0> at affine_map<(i) -> (2 * i)> : f32
    fuse.write %x, #fuse.output<0> at affine_map<(i) -> (2 * i + 1)> : f32
  }
}

// -----

fuse.kernel @a_broadcast_output outputs(memref<4x8xf32, strided<[0, 1]>>) {
  fuse.block {
    %x = arith.constant 1.0 : f32
    // expected-error @below {{whose elements overlap}}
    // expected-note @below {{only an input can be a broadcast or a window}}
    fuse.write %x, #fuse.output<0> : f32
  }
}
