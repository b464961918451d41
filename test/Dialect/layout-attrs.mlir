// RUN: fuse-opt %s --mlir-print-local-scope | fuse-opt --mlir-print-local-scope | FileCheck %s
// RUN: fuse-opt %s --emit-bytecode | fuse-opt --mlir-print-local-scope | FileCheck %s

// CHECK: @tiled(tensor<4x512xf32, #fuse.tiled<tiles = {{\[}}[4, 128], [4]], warp_dims = [-3], lane_dims = [-2], vector_dim = -1>>)
func.func private @tiled(tensor<4x512xf32, #fuse.tiled<
    tiles = [[4, 128], [4]], warp_dims = [-3], lane_dims = [-2], vector_dim = -1>>)

// CHECK: @replicated({{.*}} warp_dims = [replicated 3], lane_dims = [-1, replicated 8]>>)
func.func private @replicated(tensor<100xf32, #fuse.tiled<
    tiles = [[4]], warp_dims = [replicated 3], lane_dims = [-1, replicated 8]>>)

// CHECK: @slot_order({{.*}} vector_dim = [-3, -4]>>)
func.func private @slot_order(tensor<2x64xf32, #fuse.tiled<
    tiles = [[1, 32]], warp_dims = [], lane_dims = [-1], vector_dim = [-3, -4]>>)

// CHECK: @rank_0(tensor<f32, #fuse.tiled<tiles = [], warp_dims = [], lane_dims = [replicated 32]>>)
func.func private @rank_0(tensor<f32, #fuse.tiled<
    tiles = [], warp_dims = [], lane_dims = [replicated 32]>>)

// CHECK: @named(tensor<64x24xf32, #fuse.tiled<wgmma>>, tensor<32x32xf16, #fuse.tiled<mma_rhs_16bit_2x4>>)
func.func private @named(tensor<64x24xf32, #fuse.tiled<wgmma>>,
                         tensor<32x32xf16, #fuse.tiled<mma_rhs_16bit_2x4>>)

// CHECK: @name_is_recognised(tensor<24xf32, #fuse.tiled<wgmma_col>>)
func.func private @name_is_recognised(tensor<24xf32, #fuse.tiled<
    tiles = [[8], [2]], warp_dims = [replicated 4],
    lane_dims = [replicated 8, -2], vector_dim = -1>>)

// CHECK: @others(tensor<64x24xf32, #fuse.strided<3>>, tensor<7xf32, #fuse.splat>)
func.func private @others(tensor<64x24xf32, #fuse.strided<3>>,
                          tensor<7xf32, #fuse.splat>)
