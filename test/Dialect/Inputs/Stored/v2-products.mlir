!ring = memref<2x32x32xi8, #gpu.address_space<workgroup>>
fuse.tile_kernel @products(%x: memref<?x?xi8>, %i: index) warps 4 {
  %s = fuse.shared_alloc swizzle 32 : !ring
  fuse.async_copy %x[%i, %i] to %s[%i, %i, %i] shape [32, 32] align 16 in_bounds
      : memref<?x?xi8> to !ring
  %o = fuse.iota 0 : tensor<32x2xi32>
  %m = arith.cmpi eq, %o, %o : tensor<32x2xi32>
  fuse.async_gather %x[%o] mask %m length 16 align 16 to %s[%i, %i, %i]
      : memref<?x?xi8>, tensor<32x2xi32>, tensor<32x2xi1> to !ring
  fuse.async_commit
  fuse.async_wait keep 2
  fuse.async_wait
  %a = fuse.load %s[%i, %i, %i] in_bounds : !ring -> tensor<32x32xi8>
  %c = fuse.iota 0 : tensor<32x32xi32>
  %d = fuse.dot %a, %a into %c unsigned_lhs
      : tensor<32x32xi8>, tensor<32x32xi8>, tensor<32x32xi32> -> tensor<32x32xi32>
  fuse.store %a, %x[%i, %i] in_bounds : tensor<32x32xi8>, memref<?x?xi8>
}
