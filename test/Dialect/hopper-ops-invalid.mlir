// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.tile_kernel @code_after_scopes(%x: memref<?x64xf16>, %i: index) warps 4 {
  // expected-error @below {{must be the last op of a kernel}}
  fuse.warp_specialize { fuse.warp_scope warps 4 {} }
  fuse.barrier
}

// -----

fuse.tile_kernel @idle_warps(%x: memref<?x64xf16>, %i: index) warps 4 {
  // expected-error @below {{has scopes of 3 warps in all, but the kernel has 4}}
  fuse.warp_specialize { fuse.warp_scope warps 3 {} }
}

// -----

fuse.tile_kernel @op_between_scopes(%x: memref<?x64xf16>, %i: index) warps 4 {
  fuse.warp_specialize {
    // expected-error @below {{but not in a scope}}
    fuse.barrier
  }
}

// -----

fuse.tile_kernel @too_many_registers(%x: memref<?x64xf16>, %i: index) warps 12 {
  // expected-error @below {{take 71680 registers, but the kernel has 384 threads * 168 = 64512}}
  fuse.warp_specialize {
    fuse.warp_scope warps 4 registers 96 {}
    fuse.warp_scope warps 8 registers 232 {}
  }
}

// -----

fuse.tile_kernel @registers_of_one_warp(%x: memref<?x64xf16>, %i: index) warps 1 {
  fuse.warp_specialize {
    // expected-error @below {{only of whole warpgroups, but has 1 warps from warp 0}}
    fuse.warp_scope warps 1 registers 40 {}
  }
}

// -----

!t = tensor<64x64xf32>
fuse.tile_kernel @tile_from_outside(%x: memref<?x64xf16>, %i: index) warps 4 {
  // expected-note @below {{make it in the scope}}
  %t = arith.constant dense<0.0> : !t
  fuse.warp_specialize {
    fuse.warp_scope warps 4 {
      // expected-error @below {{uses a tile that other warps hold}}
      %u = arith.negf %t : !t
    }
  }
}

// -----

fuse.tile_kernel @layout_of_the_kernel(%x: memref<?x64xf16>, %i: index) warps 4 {
  fuse.warp_specialize {
    // expected-note @below {{the scope gets its 2 warps here}}
    fuse.warp_scope warps 2 {
      // expected-error @below {{invalid layout}}
      %t = fuse.iota 0 : tensor<64x8xi32, #fuse.tiled<wgmma>>
    }
    fuse.warp_scope warps 2 {}
  }
}

// -----

fuse.tile_kernel @barrier_of_the_kernel(%x: memref<?x64xf16>, %i: index) warps 4 {
  fuse.warp_specialize {
    fuse.warp_scope warps 4 {
      // expected-error @below {{would wait for the warps of other scopes}}
      gpu.barrier
    }
  }
}

// -----

!m = memref<2xi64, #gpu.address_space<workgroup>>
fuse.tile_kernel @no_init(%x: memref<?x64xf16>, %i: index) warps 4 {
  %m = fuse.shared_alloc : !m
  // expected-error @below {{needs a fuse.mbarrier_init before it}}
  fuse.mbarrier_arrive %m[%i] : !m
}

// -----

!m = memref<2xi64, #gpu.address_space<workgroup>>
fuse.tile_kernel @mbarrier_as_data(%x: memref<?x64xf16>, %i: index) warps 4 {
  %m = fuse.shared_alloc : !m
  fuse.mbarrier_init %m arrivals 1 : !m
  // expected-error @below {{cannot be used on a buffer of mbarriers}}
  %v = memref.load %m[%i] : !m
}

// -----

!m = memref<2xi64, #gpu.address_space<workgroup>>
fuse.tile_kernel @no_such_mbarrier(%x: memref<?x64xf16>, %i: index) warps 4 {
  %m = fuse.shared_alloc : !m
  fuse.mbarrier_init %m arrivals 1 : !m
  %c2 = arith.constant 2 : index
  // expected-error @below {{has no 1 elements from 2}}
  fuse.mbarrier_wait %m[%c2] phase %i : !m
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
fuse.tile_kernel @no_swizzle(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc : !s
  // expected-error @below {{needs a fuse.shared_alloc with a swizzle}}
  fuse.tma_store %s[%i, %i] to %x[%i, %i] shape [8, 64] : !s to memref<?x64xf16>
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
fuse.tile_kernel @part_of_a_panel(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  // expected-error @below {{copies whole panels of 128 bytes, but its rows have 64}}
  fuse.tma_store %s[%i, %i] to %x[%i, %i] shape [8, 32] : !s to memref<?x64xf16>
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
fuse.tile_kernel @odd_rows(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  // expected-error @below {{needs whole groups of 8 rows, but takes 12}}
  fuse.tma_store %s[%i, %i] to %x[%i, %i] shape [12, 64] : !s to memref<?x64xf16>
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
fuse.tile_kernel @large_box(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  // expected-error @below {{up to 256 rows, but got 512x64}}
  fuse.tma_store %s[%i, %i] to %x[%i, %i] shape [512, 64] : !s to memref<?x64xf16>
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
fuse.tile_kernel @odd_stride(%x: memref<?x63xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  // expected-error @below {{rows to start at multiples of 16 bytes}}
  fuse.tma_store %s[%i, %i] to %x[%i, %i] shape [8, 64] : !s to memref<?x63xf16>
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
fuse.tile_kernel @stored_and_read(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  // expected-error @below {{cannot be ordered with another access}}
  fuse.tma_store %s[%i, %i] to %x[%i, %i] shape [8, 64] : !s to memref<?x64xf16>
  // expected-note @below {{that is here}}
  %v = memref.load %x[%i, %i] : memref<?x64xf16>
}

// -----

!t = tensor<64x64xf32>
fuse.tile_kernel @half_a_warpgroup(%x: memref<?x64xf16>, %i: index) warps 2 {
  %zero = arith.constant dense<0.0> : !t
  // expected-error @below {{needs a scope of whole warpgroups}}
  %acc = fuse.wgmma_init %zero : !t
}

// -----

!t = tensor<64x64xf32>
fuse.tile_kernel @too_few_rows(%x: memref<?x64xf16>, %i: index) warps 8 {
  %zero = arith.constant dense<0.0> : !t
  // expected-error @below {{16 rows * 8 warps = 128 rows}}
  %acc = fuse.wgmma_init %zero : !t
}

// -----

fuse.tile_kernel @too_many_columns(%x: memref<?x64xf16>, %i: index) warps 4 {
  %zero = arith.constant dense<0.0> : tensor<64x512xf32>
  // expected-error @below {{multiple of 8 columns up to 256}}
  %acc = fuse.wgmma_init %zero : tensor<64x512xf32>
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
!t = tensor<64x64xf32>
!acc = !fuse.accumulator<tensor<64x64xf32>>
fuse.tile_kernel @short_depth(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  %zero = arith.constant dense<0.0> : !t
  %acc = fuse.wgmma_init %zero : !t
  // expected-error @below {{needs a depth that is a multiple of 16, but got 8}}
  %next = fuse.wgmma %s[%i, %i], %s[%i, %i] into %acc depth 8 : !s, !s, !acc
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
!t = tensor<64x64xf32>
!acc = !fuse.accumulator<tensor<64x64xf32>>
fuse.tile_kernel @inside_a_panel(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  %zero = arith.constant dense<0.0> : !t
  %acc = fuse.wgmma_init %zero : !t
  %c8 = arith.constant 8 : index
  // expected-error @below {{cannot start its window 16 bytes into a panel of 128}}
  %next = fuse.wgmma %s[%i, %c8], %s[%i, %i] into %acc depth 16 : !s, !s, !acc
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
!t = tensor<64x64xf32>
!acc = !fuse.accumulator<tensor<64x64xf32>>
fuse.tile_kernel @used_twice(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  %zero = arith.constant dense<0.0> : !t
  %acc = fuse.wgmma_init %zero : !t
  // expected-error @below {{used more than once}}
  %next = fuse.wgmma %s[%i, %i], %s[%i, %i] into %acc depth 16 : !s, !s, !acc
  // expected-note @below {{it is used again here}}
  %t = fuse.wgmma_result %acc : !t
}

// -----

!s = memref<128x64xf16, #gpu.address_space<workgroup>>
!t = tensor<64x64xf32>
!acc = !fuse.accumulator<tensor<64x64xf32>>
fuse.tile_kernel @used_in_each_trip(%x: memref<?x64xf16>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 128 : !s
  %zero = arith.constant dense<0.0> : !t
  %acc = fuse.wgmma_init %zero : !t
  // expected-note @below {{it is used again here}}
  scf.for %j = %i to %i step %i {
    // expected-error @below {{used more than once}}
    %next = fuse.wgmma %s[%i, %i], %s[%i, %i] into %acc depth 16 : !s, !s, !acc
  }
}

// -----

!ring = memref<8x64xf16, #gpu.address_space<workgroup>>

fuse.tile_kernel @view_of_a_computed_size(%x: memref<?xf16>) warps 4 {
  %c0 = arith.constant 0 : index
  %rows = gpu.block_id x
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%rows, 64], strides: [64, 1]
      : memref<?xf16> to memref<?x64xf16>
  %ring = fuse.shared_alloc swizzle 128 : !ring
  // expected-error @below {{needs a view that the launch can make}}
  fuse.tma_store %ring[%c0, %c0] to %view[%c0, %c0] shape [8, 64] : !ring to memref<?x64xf16>
}

// -----

!ring = memref<8x64xf16, #gpu.address_space<workgroup>>

fuse.tile_kernel @load_beside_a_stored_view(%x: memref<?xf16>, %rows: index) warps 4 {
  %c0 = arith.constant 0 : index
  %view = memref.reinterpret_cast %x to offset: [0], sizes: [%rows, 64], strides: [64, 1]
      : memref<?xf16> to memref<?x64xf16>
  %ring = fuse.shared_alloc swizzle 128 : !ring
  // expected-note @below {{that is here}}
  %tile = fuse.load %x[%c0] : memref<?xf16> -> tensor<512xf16>
  // expected-error @below {{cannot be ordered with another access to its buffer}}
  fuse.tma_store %ring[%c0, %c0] to %view[%c0, %c0] shape [8, 64] : !ring to memref<?x64xf16>
}
