// c = a * b in f16 for sm_90a. One warpgroup fills a ring by TMA, and two multiply
// from it. A block takes tiles of 128x256 in turn, and the first warpgroup is
// already fetching the next while the others store one.

!a = memref<?x256xf16>
!b = memref<256x512xf16>
!c = memref<?x512xf16>
!a_ring = memref<3x128x64xf16, #gpu.address_space<workgroup>>
!b_ring = memref<3x64x256xf16, #gpu.address_space<workgroup>>
!staged = memref<128x256xf16, #gpu.address_space<workgroup>>
!mbarriers = memref<3xi64, #gpu.address_space<workgroup>>
!sums = tensor<128x256xf32>
!acc = !fuse.accumulator<!sums>

fuse.tile_kernel @multiply(%a: !a, %b: !b, %c: !c, %tiles: index) warps 12 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %across = arith.constant 2 : index
  %stages = arith.constant 3 : index
  %steps = arith.constant 4 : index
  %depth = arith.constant 64 : index
  %height = arith.constant 128 : index
  %width = arith.constant 256 : index
  %block = gpu.block_id x
  %blocks = gpu.grid_dim x
  %as = fuse.shared_alloc swizzle 128 : !a_ring
  %bs = fuse.shared_alloc swizzle 128 : !b_ring
  %full = fuse.shared_alloc : !mbarriers
  %empty = fuse.shared_alloc : !mbarriers
  fuse.mbarrier_init %full arrivals 2 : !mbarriers
  fuse.mbarrier_init %empty arrivals 1 : !mbarriers

  fuse.warp_specialize {
    fuse.warp_scope warps 4 registers 40 {
      // Both scopes count the slices that have gone through the ring.
      %all = scf.for %tile = %block to %tiles step %blocks iter_args(%done = %c0) -> index {
        %y = arith.divui %tile, %across : index
        %x = arith.remui %tile, %across : index
        %row = arith.muli %y, %height : index
        %column = arith.muli %x, %width : index
        scf.for %step = %c0 to %steps step %c1 {
          %slice = arith.addi %done, %step : index
          %stage = arith.remui %slice, %stages : index
          %lap = arith.divui %slice, %stages : index
          %last_lap = arith.subi %lap, %c1 : index
          %k = arith.muli %step, %depth : index
          fuse.mbarrier_wait %empty[%stage] phase %last_lap : !mbarriers
          fuse.tma_load %a[%row, %k] to %as[%stage, %c0, %c0] shape [128, 64]
              arrive %full[%stage] : !a to !a_ring, !mbarriers
          fuse.tma_load %b[%k, %column] to %bs[%stage, %c0, %c0] shape [64, 256]
              arrive %full[%stage] : !b to !b_ring, !mbarriers
        }
        %next = arith.addi %done, %steps : index
        scf.yield %next : index
      }
    }

    fuse.warp_scope warps 8 registers 232 {
      %staged = fuse.shared_alloc swizzle 128 : !staged
      %all = scf.for %tile = %block to %tiles step %blocks iter_args(%done = %c0) -> index {
        %zero = arith.constant dense<0.0> : !sums
        %start = fuse.wgmma_init %zero : !sums
        %end, %last = scf.for %step = %c0 to %steps step %c1
            iter_args(%acc = %start, %before = %c0) -> (!acc, index) {
          %slice = arith.addi %done, %step : index
          %stage = arith.remui %slice, %stages : index
          %lap = arith.divui %slice, %stages : index
          fuse.mbarrier_wait %full[%stage] phase %lap : !mbarriers
          %next = fuse.wgmma %as[%stage, %c0, %c0], %bs[%stage, %c0, %c0] into %acc
              depth 64 : !a_ring, !b_ring, !acc
          // This product stays in flight, and the one before frees its stage.
          fuse.wgmma_wait keep 1
          %has_before = arith.cmpi ne, %step, %c0 : index
          scf.if %has_before {
            fuse.mbarrier_arrive %empty[%before] : !mbarriers
          }
          scf.yield %next, %stage : !acc, index
        }
        %sums = fuse.wgmma_result %end : !sums
        fuse.mbarrier_arrive %empty[%last] : !mbarriers

        %y = arith.divui %tile, %across : index
        %x = arith.remui %tile, %across : index
        %row = arith.muli %y, %height : index
        %column = arith.muli %x, %width : index
        %result = arith.truncf %sums : !sums to tensor<128x256xf16>
        fuse.tma_wait
        fuse.store %result, %staged[%c0, %c0] : tensor<128x256xf16>, !staged
        fuse.tma_store %staged[%c0, %c0] to %c[%row, %column] shape [128, 256] : !staged to !c
        %next = arith.addi %done, %steps : index
        scf.yield %next : index
      }
    }
  }
}

func.func @matmul(%a: tensor<?x256xf16>, %b: tensor<256x512xf16>, %multiprocessors: index)
    -> tensor<?x512xf16> {
  %c0 = arith.constant 0 : index
  %across = arith.constant 2 : index
  %height = arith.constant 128 : index
  %rows = tensor.dim %a, %c0 : tensor<?x256xf16>
  %down = arith.ceildivui %rows, %height : index
  %tiles = arith.muli %down, %across : index
  %blocks = arith.minui %tiles, %multiprocessors : index
  %empty = tensor.empty(%rows) : tensor<?x512xf16>
  %c = fuse.launch @multiply grid(%blocks)
      ins(%a, %b : tensor<?x256xf16>, tensor<256x512xf16>) outs(%empty : tensor<?x512xf16>)
      scalars(%tiles : index)
  return %c : tensor<?x512xf16>
}
