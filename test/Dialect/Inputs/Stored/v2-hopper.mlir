!s = memref<128x64xf16, #gpu.address_space<workgroup>>
!m = memref<2xi64, #gpu.address_space<workgroup>>
!acc = !fuse.accumulator<tensor<64x64xf32>>

fuse.tile_kernel @hopper(%x: memref<?x?xf16>, %y: memref<?x?xf16>, %i: index) warps 8 {
  %s = fuse.shared_alloc swizzle 128 : !s
  %m = fuse.shared_alloc : !m
  fuse.mbarrier_init %m arrivals 2 : !m
  fuse.warp_specialize {
    fuse.warp_scope warps 4 registers 40 {
      fuse.tma_load %x[%i, %i] to %s[%i, %i] shape [128, 64] arrive %m[%i]
          : memref<?x?xf16> to !s, !m
      fuse.mbarrier_arrive %m[%i] : !m
    }
    fuse.warp_scope warps 4 {
      fuse.mbarrier_wait %m[%i] phase %i : !m
      %zero = arith.constant dense<0.0> : tensor<64x64xf32>
      %lhs = arith.constant dense<1.0> : tensor<64x16xf16>
      %0 = fuse.wgmma_init %zero : tensor<64x64xf32>
      %1 = fuse.wgmma %s[%i, %i], %s[%i, %i] into %0 depth 32 transpose_lhs : !s, !s, !acc
      %2 = fuse.wgmma %lhs, %s[%i, %i] into %1 depth 16 transpose_rhs : tensor<64x16xf16>, !s, !acc
      fuse.wgmma_wait keep 1
      %sums = fuse.wgmma_result %2 : tensor<64x64xf32>
      fuse.proxy_fence
      fuse.tma_store %s[%i, %i] to %y[%i, %i] shape [8, 64] : !s to memref<?x?xf16>
      fuse.tma_wait keep 1
    }
  }
}
