// RUN: fuse-opt %s --split-input-file --verify-diagnostics \
// RUN:   --pass-pipeline='builtin.module(fuse.tile_kernel(fuse-allocate-shared-memory{chip=sm_86}))'

!big = memref<16384xf32, #gpu.address_space<workgroup>>

// expected-error @below {{kernel @both_at_once needs 131072 bytes of shared memory, but sm_86 gives a block 101376}}
// expected-note @below {{use smaller tiles, or fewer at a time}}
fuse.tile_kernel @both_at_once(%x: f32, %i: index) warps 4 {
  // expected-note @below {{keys of 65536 bytes, at 0 to 65536}}
  %keys = fuse.shared_alloc "keys" : !big
  // expected-note @below {{buffer of 65536 bytes, at 65536 to 131072}}
  %values = fuse.shared_alloc : !big
  memref.store %x, %keys[%i] : !big
  memref.store %x, %values[%i] : !big
  %key = memref.load %keys[%i] : !big
}

fuse.tile_kernel @one_after_the_other(%x: f32, %i: index) warps 4 {
  %keys = fuse.shared_alloc : !big
  %values = fuse.shared_alloc : !big
  memref.store %x, %keys[%i] : !big
  %key = memref.load %keys[%i] : !big
  memref.store %x, %values[%i] : !big
}

// -----

!small = memref<8xf32, #gpu.address_space<workgroup>>

fuse.tile_kernel @choice_of_buffers(%flag: i1, %i: index) warps 4 {
  %a = fuse.shared_alloc : !small
  %b = fuse.shared_alloc : !small
  // expected-note @below {{use offsets into one buffer}}
  %either = arith.select %flag, %a, %b : !small
  // expected-error @below {{uses a buffer that is neither an argument of the kernel nor a fuse.shared_alloc}}
  %x = memref.load %either[%i] : !small
}
