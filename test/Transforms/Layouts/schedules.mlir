// RUN: fuse-opt %s --split-input-file --fuse-infer-layouts --fuse-insert-layout-casts --mlir-print-local-scope | FileCheck %s

// The run is in registers and the lanes are side by side. Offsets and masks get
// the same layout without the run.
// CHECK-LABEL: @flat
//   CHECK-NOT: layout_cast
//       CHECK: fuse.gather {{.*}} tensor<512x1xi1, #fuse.tiled<tiles = {{\[}}[128, 1], [32, 1]], warp_dims = [-4], lane_dims = [-2]>>
//  CHECK-SAME:   -> tensor<512x4xf32, #fuse.tiled<tiles = {{\[}}[128, 4], [32, 4]], warp_dims = [-4], lane_dims = [-2], vector_dim = -1>>
//   CHECK-NOT: layout_cast
fuse.tile_kernel @flat(%in: memref<?xf32>, %out: memref<?xf32>, %n: i32) warps 4 {
  %four = arith.constant dense<4> : tensor<512x1xi32>
  %runs = fuse.iota 0 : tensor<512x1xi32>
  %at = arith.muli %runs, %four : tensor<512x1xi32>
  %limit = fuse.splat %n : tensor<512x1xi32>
  %inside = arith.cmpi slt, %at, %limit : tensor<512x1xi32>
  %x = fuse.gather %in[%at] mask %inside run 1 align 16 order [1, 0]
      : memref<?xf32>, tensor<512x1xi32>, tensor<512x1xi1> -> tensor<512x4xf32>
  %y = math.exp %x : tensor<512x4xf32>
  fuse.scatter %y, %out[%at] mask %inside run 1 align 16 order [1, 0]
      : tensor<512x4xf32>, memref<?xf32>, tensor<512x1xi32>, tensor<512x1xi1>
}

// -----

// Each warp takes a row, although all of them then read the weights.
// CHECK-LABEL: @row_for_each_warp
//   CHECK-NOT: layout_cast
//       CHECK: fuse.gather {{.*}} -> tensor<4x192x4xf32, #fuse.tiled<tiles = {{\[}}[4, 32, 4]], warp_dims = [-3], lane_dims = [-2], vector_dim = -1>>
//   CHECK-NOT: layout_cast
//       CHECK: fuse.gather {{.*}} -> tensor<1x192x4xf32, {{.*}} warp_dims = [replicated 4]
//   CHECK-NOT: layout_cast
fuse.tile_kernel @row_for_each_warp(%in: memref<?xf32>, %weights: memref<768xf32>, %out: memref<?xf32>) warps 4 {
  %four = arith.constant dense<4> : tensor<1x192x1xi32>
  %pitch = arith.constant dense<768> : tensor<4x192x1xi32>
  %runs = fuse.iota 1 : tensor<1x192x1xi32>
  %column = arith.muli %runs, %four : tensor<1x192x1xi32>
  %columns = fuse.broadcast %column : tensor<1x192x1xi32> to tensor<4x192x1xi32>
  %rows = fuse.iota 0 : tensor<4x192x1xi32>
  %starts = arith.muli %rows, %pitch : tensor<4x192x1xi32>
  %at = arith.addi %starts, %columns : tensor<4x192x1xi32>
  %x = fuse.gather %in[%at] run 2 align 16 order [2, 1]
      : memref<?xf32>, tensor<4x192x1xi32> -> tensor<4x192x4xf32>
  %w = fuse.gather %weights[%column] run 2 align 16 order [2, 1]
      : memref<768xf32>, tensor<1x192x1xi32> -> tensor<1x192x4xf32>
  %parts = fuse.multi_reduce <add> %x dims [2] : (tensor<4x192x4xf32>) -> tensor<4x192xf32>
  %sums = fuse.multi_reduce <add> %parts dims [1] : (tensor<4x192xf32>) -> tensor<4xf32>
  %kept = fuse.reshape %sums : tensor<4xf32> to tensor<4x1x1xf32>
  %all = fuse.broadcast %kept : tensor<4x1x1xf32> to tensor<4x192x4xf32>
  %ws = fuse.broadcast %w : tensor<1x192x4xf32> to tensor<4x192x4xf32>
  %centred = arith.subf %x, %all : tensor<4x192x4xf32>
  %y = arith.mulf %centred, %ws : tensor<4x192x4xf32>
  fuse.scatter %y, %out[%at] run 2 align 16 order [2, 1]
      : tensor<4x192x4xf32>, memref<?xf32>, tensor<4x192x1xi32>
}

// -----

// A single row is shared by the warps rather than repeated in each.
// CHECK-LABEL: @one_long_row
//   CHECK-NOT: layout_cast
//       CHECK: scf.for {{.*}} -> (tensor<1x512x8xbf16, #fuse.tiled<tiles = {{\[}}[256, 8], [32, 8]], warp_dims = [-4], lane_dims = [-2], vector_dim = -1>>)
//   CHECK-NOT: layout_cast
fuse.tile_kernel @one_long_row(%in: memref<?xbf16>, %out: memref<?xbf16>, %n: i32) warps 8 {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 4096 : i32
  %zero = arith.constant dense<0.0> : tensor<1x512x8xbf16>
  %eight = arith.constant dense<8> : tensor<1x512x1xi32>
  %runs = fuse.iota 1 : tensor<1x512x1xi32>
  %column = arith.muli %runs, %eight : tensor<1x512x1xi32>
  %total = scf.for %i = %c0 to %n step %step iter_args(%sum = %zero) -> tensor<1x512x8xbf16> : i32 {
    %start = fuse.splat %i : tensor<1x512x1xi32>
    %at = arith.addi %start, %column : tensor<1x512x1xi32>
    %x = fuse.gather %in[%at] run 2 align 16 order [2, 1]
        : memref<?xbf16>, tensor<1x512x1xi32> -> tensor<1x512x8xbf16>
    %next = arith.addf %sum, %x : tensor<1x512x8xbf16>
    scf.yield %next : tensor<1x512x8xbf16>
  }
  %parts = fuse.multi_reduce <add> %total dims [2] : (tensor<1x512x8xbf16>) -> tensor<1x512xbf16>
  %sums = fuse.multi_reduce <add> %parts dims [1] : (tensor<1x512xbf16>) -> tensor<1xbf16>
  %first = fuse.iota 0 : tensor<1xi32>
  fuse.scatter %sums, %out[%first] order [0] : tensor<1xbf16>, memref<?xbf16>, tensor<1xi32>
}

// -----

// Lanes follow memory, so the warps meet in the reduction.
// CHECK-LABEL: @columns
//   CHECK-NOT: layout_cast
//       CHECK: fuse.gather {{.*}} -> tensor<32x4x64xf32, #fuse.tiled<tiles = {{\[}}[32, 4, 4]], warp_dims = [-1], lane_dims = [-3], vector_dim = -2>>
//   CHECK-NOT: layout_cast
fuse.tile_kernel @columns(%in: memref<?xf32>, %out: memref<?xf32>) warps 4 {
  %at = fuse.iota 0 : tensor<32x1x64xi32>
  %x = fuse.gather %in[%at] run 1 align 16 order [1, 0]
      : memref<?xf32>, tensor<32x1x64xi32> -> tensor<32x4x64xf32>
  %sums = fuse.multi_reduce <add> %x dims [2] : (tensor<32x4x64xf32>) -> tensor<32x4xf32>
  %to = fuse.iota 0 : tensor<32x1xi32>
  fuse.scatter %sums, %out[%to] run 1 align 16 order [1, 0]
      : tensor<32x4xf32>, memref<?xf32>, tensor<32x1xi32>
}

// -----

// The data is cast once. The mask is computed twice instead.
// CHECK-LABEL: @transposition
//       CHECK: arith.cmpi
//       CHECK: arith.cmpi
//   CHECK-NOT: layout_cast
//       CHECK: fuse.gather
//  CHECK-NEXT: fuse.layout_cast {{.*}} : tensor<64x1x64x1xf32
//   CHECK-NOT: layout_cast
fuse.tile_kernel @transposition(%in: memref<?xf32>, %out: memref<?xf32>) warps 4 {
  %u = fuse.iota 0 : tensor<64x1x64x1xi32>
  %v = fuse.iota 2 : tensor<64x1x64x1xi32>
  %inside = arith.cmpi slt, %u, %v : tensor<64x1x64x1xi32>
  %x = fuse.gather %in[%u] mask %inside run 1 order [1, 0]
      : memref<?xf32>, tensor<64x1x64x1xi32>, tensor<64x1x64x1xi1> -> tensor<64x1x64x1xf32>
  fuse.scatter %x, %out[%v] mask %inside run 3 order [3, 2]
      : tensor<64x1x64x1xf32>, memref<?xf32>, tensor<64x1x64x1xi32>, tensor<64x1x64x1xi1>
}
