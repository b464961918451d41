// RUN: fuse-opt %s --split-input-file --verify-diagnostics --fuse-lower-device

fuse.tile_kernel @before_inference() warps 1 {
  // expected-error @below {{defines 'tensor<32xi32>', which is not a tile with a layout}}
  // expected-note @below {{run fuse-infer-layouts and fuse-insert-layout-casts first}}
  %tile = fuse.iota 0 : tensor<32xi32>
}

// -----

fuse.tile_kernel @too_many_slots() warps 2 {
  // expected-error @below {{gives each thread 16384 elements of 'tensor<1024x1024xi32>', past the limit of 4096}}
  // expected-note @below {{1048576 elements * 1 holders / 64 threads = 16384}}
  %tile = fuse.iota 0 : tensor<1024x1024xi32, #fuse.strided<4>>
}

// -----

fuse.tile_kernel @thread_number_at_tile_level() warps 1 {
  // expected-error @below {{works on one thread, so it must be in fuse.inline}}
  %thread = gpu.thread_id x
}

// -----

fuse.tile_kernel @foreign_op() warps 1 {
  // expected-error @below {{'memref.alloc' op is not supported in a tile kernel}}
  %buffer = memref.alloc() : memref<4xf32>
}

// -----

fuse.tile_kernel @layouts_that_disagree() warps 4 {
  %a = fuse.iota 0 : tensor<64x64xi32, #fuse.tiled<wgmma>>
  // expected-error @below {{needs an operand's elements in other threads than its layout has them}}
  // expected-note @below {{run fuse-infer-layouts and fuse-insert-layout-casts first}}
  // expected-error @below {{failed to legalize}}
  %b = fuse.transpose %a [1, 0]
      : tensor<64x64xi32, #fuse.tiled<wgmma>> to tensor<64x64xi32, #fuse.tiled<wgmma>>
}

// -----

!side = tensor<256x256xf32, #fuse.tiled<mma_acc_4x1>>
fuse.tile_kernel @product_too_long() warps 4 {
  %a = arith.constant dense<1.0> : !side
  // expected-error @below {{takes each thread 131072 instructions, past the limit of 16384}}
  // expected-note @below {{loop over shorter slices of its K of 256}}
  // expected-error @below {{failed to legalize}}
  %d = fuse.dot %a, %a into %a : !side, !side, !side -> !side
}

// -----

!m = memref<1xi64, #gpu.address_space<workgroup>>
fuse.tile_kernel @mbarriers_on_ampere() warps 1 {
  %m = fuse.shared_alloc : !m
  // expected-error @below {{is not available on sm_80}}
  fuse.mbarrier_init %m arrivals 1 : !m
}
