!strided = tensor<64x8xi32, #fuse.strided<4>>
!named = tensor<64x8xi32, #fuse.tiled<wgmma>>
!spelt = tensor<100xi32, #fuse.tiled<tiles = [[4]], warp_dims = [replicated 4],
                                     lane_dims = [-1, replicated 8]>>
!scratch = memref<512xi32, #gpu.address_space<workgroup>>

fuse.tile_kernel @tiles(%m: memref<?x?xi32>, %flat: memref<?xi32>, %i: index, %n: i32) warps 4 {
  %x = fuse.load %m[%i, %i] fill(%n : i32) align 16 : memref<?x?xi32> -> tensor<64x8xi32>
  %same = fuse.splat %n : tensor<64xi32, #fuse.splat>
  %count = fuse.iota 0 : !spelt
  %sums = fuse.multi_reduce <add> %x dims [1] : (tensor<64x8xi32>) -> tensor<64xi32>
  %lasts = fuse.multi_reduce %x into %sums dims [1]
      : (tensor<64x8xi32>, tensor<64xi32>) -> tensor<64xi32> {
  ^bb0(%left: i32, %right: i32):
    fuse.yield %right : i32
  }
  %on = arith.cmpi ne, %sums, %lasts : tensor<64xi32>
  %mapped = fuse.map(%lasts : tensor<64xi32>) mask(%on : tensor<64xi1>) -> tensor<64xi32> {
  ^bb0(%a: i32):
    %b = arith.divsi %n, %a : i32
    fuse.yield %b : i32
  }
  %column = fuse.reshape %mapped : tensor<64xi32> to tensor<64x1xi32>
  %wide = fuse.broadcast %column : tensor<64x1xi32> to tensor<64x8xi32>
  %turned = fuse.transpose %wide [1, 0] : tensor<64x8xi32> to tensor<8x64xi32>
  fuse.store %turned, %m[%i, %i] align 8 : tensor<8x64xi32>, memref<?x?xi32>

  %mask = fuse.reshape %on : tensor<64xi1> to tensor<64x1xi1>
  %runs = fuse.gather %flat[%column] mask %mask run 1 align 16 order [1, 0]
      : memref<?xi32>, tensor<64x1xi32>, tensor<64x1xi1> -> tensor<64x8xi32>
  %own = fuse.inline(%runs : tensor<64x8xi32>) -> !strided {
  ^bb0(%tile: !strided):
    %mine = fuse.unpack %tile : !strided to vector<4xi32>
    %all = fuse.pack %mine : vector<4xi32> to !strided
    fuse.yield %all : !strided
  }
  %free = fuse.layout_cast %own : !strided to tensor<64x8xi32>
  fuse.scatter %free, %flat[%column] mask %mask run 1 align 16 order [1, 0]
      : tensor<64x8xi32>, memref<?xi32>, tensor<64x1xi32>, tensor<64x1xi1>
}

fuse.tile_kernel @between_passes() warps 4 {
  %x = fuse.iota 0 : !strided
  %marked = fuse.layout_conflict %x {sourceOrigin = loc("load"), resultOrigin = loc("product")}
      : !strided to !named
  %scratch = fuse.shared_alloc "a cast" align 128 at 256 : !scratch
  fuse.exchange_store %x, %scratch round 0 budget 32768 stmatrix
      : !strided to !named through !scratch
  fuse.barrier
  %y = fuse.exchange_load %scratch into %marked round 0 budget 32768 stmatrix
      : !strided to !named through !scratch
}

func.func @host(%m: memref<?x?xi32>, %flat: memref<?xi32>, %i: index, %n: i32) {
  fuse.launch @tiles grid(%i, %i) outs(%m, %flat : memref<?x?xi32>, memref<?xi32>)
      scalars(%i, %n : index, i32)
  return
}
