// RUN: fuse-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{invalid layout: tile [64, 8] does not fit 64x20: 20 = 2 * 8 + 4}}
func.func private @tile_does_not_divide(tensor<64x20xf32, #fuse.tiled<wgmma>>)

// -----

// expected-error @+1 {{tile [64, 8] does not fit 512: it has rank 2, not at most 1}}
func.func private @rank_too_low(tensor<512xf32, #fuse.tiled<wgmma>>)

// -----

// expected-error @+1 {{a layout needs static, positive sizes, but the shape is ?x8}}
func.func private @dynamic_size(tensor<?x8xf32, #fuse.splat>)

// -----

// expected-error @+1 {{tile [24] does not fit 64: 64 = 2 * 24 + 16}}
#tiles_do_not_nest = #fuse.tiled<tiles = [[64], [24]], warp_dims = [], lane_dims = [-1]>

// -----

// expected-error @+1 {{tile [0] needs positive sizes}}
#empty_tile = #fuse.tiled<tiles = [[0]], warp_dims = [], lane_dims = [-1]>

// -----

// expected-error @+1 {{tile [1, 32] has a higher rank than the tile [32] that it divides}}
#rank_grows = #fuse.tiled<tiles = [[32], [1, 32]], warp_dims = [], lane_dims = [-1]>

// -----

// expected-error @+1 {{digits overlap: position -1 is in warp_dims and again in lane_dims}}
#overlap = #fuse.tiled<tiles = [[32]], warp_dims = [-1], lane_dims = [-1]>

// -----

// expected-error @+1 {{lane_dims names position -2, but the tiles make positions -1 to -1}}
#outside = #fuse.tiled<tiles = [[32]], warp_dims = [], lane_dims = [-2]>

// -----

// expected-error @+1 {{the lane digits give 8 * 2 = 16 lanes, but there must be 32}}
#half_a_warp = #fuse.tiled<tiles = [[8]], warp_dims = [], lane_dims = [-1, replicated 2]>

// -----

// expected-error @+1 {{the warp digits give 8 * 8 = 64 warps, but there must be 1 to 32}}
#too_many_warps = #fuse.tiled<tiles = [[8, 32]], warp_dims = [-2, replicated 8], lane_dims = [-1]>

// -----

// expected-error @+1 {{expected a negative position, or 'replicated' and a positive size}}
#positive_position = #fuse.tiled<tiles = [[32]], warp_dims = [], lane_dims = [1]>

// -----

// expected-error @+1 {{unknown layout 'mma_acc_8x8'}}
#unknown_name = #fuse.tiled<mma_acc_8x8>

// -----

// expected-error @+1 {{a run cannot have 0 elements}}
#empty_run = #fuse.strided<0>

// -----

// expected-error @+1 {{32 lanes * runs of 4 = 128 elements do not divide the 100 of 100}}
func.func private @partial_round(tensor<100xf32, #fuse.strided<4>>)

// -----

// expected-note @+1 {{the scope gets its 8 warps here}}
fuse.tile_kernel @tiled_for_other_warps() warps 8 {
  // expected-error @+1 {{the warp digits give 2 * 2 = 4 warps, but the scope has 8}}
  %0 = arith.constant dense<0.0> : tensor<32x16xf32, #fuse.tiled<mma_acc_2x2>>
}

// -----

// expected-note @+1 {{the scope gets its 3 warps here}}
fuse.tile_kernel @strided_for_other_warps() warps 3 {
  // expected-error @+1 {{3 warps * 32 lanes * runs of 4 = 384 elements do not divide the 512 of 16x32}}
  %0 = arith.constant dense<0.0> : tensor<16x32xf32, #fuse.strided<4>>
}

// -----

// expected-note @+1 {{the scope gets its 1 warps here}}
fuse.tile_kernel @foreign_encoding() warps 1 {
  // expected-error @+1 {{the encoding is not #fuse.tiled, #fuse.strided or #fuse.splat}}
  %0 = arith.constant dense<0.0> : tensor<32xf32, "packed">
}
