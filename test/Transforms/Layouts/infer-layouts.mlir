// RUN: fuse-opt %s --fuse-infer-layouts --mlir-print-local-scope | FileCheck %s

!rows = memref<64x64xf32>
!columns = memref<64x64xf32, strided<[1, 64]>>
!free = tensor<64x64xf32>
!wgmma = tensor<64x64xf32, #fuse.tiled<wgmma>>
!strided = tensor<64x64xf32, #fuse.strided<4>>

// CHECK-LABEL: @a_pin_spreads_both_ways
//   CHECK-NOT: layout_conflict
//       CHECK: fuse.load {{.*}} #fuse.strided<4>>
//  CHECK-NEXT: fuse.layout_cast
//  CHECK-NEXT: fuse.layout_cast
//  CHECK-NEXT: math.exp {{.*}} #fuse.strided<4>>
//  CHECK-NEXT: fuse.store
fuse.tile_kernel @a_pin_spreads_both_ways(%x: !rows, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] align 16 : !rows -> !free
  %b = fuse.layout_cast %a : !free to !strided
  %c = fuse.layout_cast %b : !strided to !free
  %d = math.exp %c : !free
  fuse.store %d, %x[%i, %i] align 16 : !free, !rows
}

// The store would be cheaper after a cast, but the author has said otherwise.
// CHECK-LABEL: @a_pinned_operand_stays
//       CHECK: %[[A:.+]] = fuse.load
//  CHECK-NEXT: fuse.store %[[A]]
fuse.tile_kernel @a_pinned_operand_stays(%x: !rows, %y: !columns, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] : !rows -> !strided
  fuse.store %a, %y[%i, %i] : !strided, !columns
}

// CHECK-LABEL: @the_narrow_tile_is_cast
//       CHECK: arith.truncf
//  CHECK-NEXT: fuse.layout_conflict {{.*}} : tensor<64x64xf16,
//  CHECK-NEXT: arith.extf
//   CHECK-NOT: layout_conflict
fuse.tile_kernel @the_narrow_tile_is_cast(%x: !rows, %y: !columns, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] : !rows -> !free
  %b = arith.truncf %a : !free to tensor<64x64xf16>
  %c = arith.extf %b : tensor<64x64xf16> to !free
  fuse.store %c, %y[%i, %i] : !free, !columns
}

// CHECK-LABEL: @the_cast_leaves_the_loop
//   CHECK-NOT: layout_conflict
//       CHECK: scf.yield
//  CHECK-NEXT: }
//  CHECK-NEXT: fuse.layout_conflict
//  CHECK-NEXT: fuse.store %
fuse.tile_kernel @the_cast_leaves_the_loop(%x: !rows, %y: !columns, %n: index) warps 4 {
  %zero = arith.constant dense<0.0> : !free
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %sum = scf.for %i = %c0 to %n step %c64 iter_args(%partial = %zero) -> !free {
    %a = fuse.load %x[%i, %i] : !rows -> !free
    %next = arith.addf %partial, %a : !free
    scf.yield %next : !free
  }
  fuse.store %sum, %y[%n, %n] : !free, !columns
}

// CHECK-LABEL: @a_transposition_can_be_free
//   CHECK-NOT: layout_conflict
fuse.tile_kernel @a_transposition_can_be_free(%x: !rows, %y: !columns, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] : !rows -> !free
  %b = fuse.transpose %a [1, 0] : !free to !free
  fuse.store %b, %y[%i, %i] : !free, !columns
}

// CHECK-LABEL: @branches_agree
//       CHECK: scf.if {{.*}} -> ([[TYPE:.+]]) {
//       CHECK: scf.yield {{.*}} : [[TYPE]]
//       CHECK: scf.yield {{.*}} : [[TYPE]]
fuse.tile_kernel @branches_agree(%x: !rows, %i: index, %flag: i1) warps 4 {
  %r = scf.if %flag -> !free {
    %a = fuse.load %x[%i, %i] : !rows -> !wgmma
    %b = fuse.layout_cast %a : !wgmma to !free
    scf.yield %b : !free
  } else {
    %a = fuse.load %x[%i, %i] : !rows -> !strided
    %b = fuse.layout_cast %a : !strided to !free
    scf.yield %b : !free
  }
  fuse.store %r, %x[%i, %i] : !free, !rows
}

// CHECK-LABEL: @cases_of_a_switch_agree
//       CHECK: scf.index_switch {{.*}} -> tensor<64x64xf32, #fuse.strided<4>>
//   CHECK-NOT: layout_conflict
fuse.tile_kernel @cases_of_a_switch_agree(%x: !rows, %i: index) warps 4 {
  %r = scf.index_switch %i -> !free
  case 0 {
    %a = fuse.load %x[%i, %i] align 16 : !rows -> !free
    scf.yield %a : !free
  }
  default {
    %zero = arith.constant dense<0.0> : !free
    scf.yield %zero : !free
  }
  %pinned = fuse.layout_cast %r : !free to !strided
}

// CHECK-LABEL: @coordinates_are_recomputed
//   CHECK-DAG: fuse.iota 0 : {{.*}}wgmma
//   CHECK-DAG: fuse.iota 0 : {{.*}}strided
//   CHECK-NOT: layout_conflict
fuse.tile_kernel @coordinates_are_recomputed() warps 4 {
  %rows = fuse.iota 0 : tensor<64x64xi32>
  %real = arith.sitofp %rows : tensor<64x64xi32> to !free
  %a = fuse.layout_cast %real : !free to !wgmma
  %b = fuse.layout_cast %real : !free to !strided
}

// Strided rounds cut the rows of 64x24, so no broadcast can produce them.
// CHECK-LABEL: @a_pin_that_the_op_cannot_make
//       CHECK: %[[ALL:.+]] = fuse.broadcast {{.*}} to tensor<64x24xf32, #fuse.tiled<
//  CHECK-NEXT: %[[PINNED:.+]] = fuse.layout_conflict %[[ALL]] {{.*}} to tensor<64x24xf32, #fuse.strided<4>>
//  CHECK-NEXT: fuse.store %[[PINNED]]
fuse.tile_kernel @a_pin_that_the_op_cannot_make(%x: !rows, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] : !rows -> tensor<64x1xf32>
  %b = fuse.broadcast %a : tensor<64x1xf32> to tensor<64x24xf32, #fuse.strided<4>>
  fuse.store %b, %x[%i, %i] : tensor<64x24xf32, #fuse.strided<4>>, !rows
}

// A free tile is never taken to be uniform.
// CHECK-LABEL: @a_splat_does_not_spread
//       CHECK: arith.negf {{.*}} #fuse.splat>
//       CHECK: arith.addf {{.*}} #fuse.tiled<
fuse.tile_kernel @a_splat_does_not_spread(%x: !rows, %i: index, %s: f32) warps 4 {
  %a = fuse.splat %s : tensor<64x64xf32, #fuse.splat>
  %b = arith.negf %a : tensor<64x64xf32, #fuse.splat>
  %c = fuse.layout_cast %b : tensor<64x64xf32, #fuse.splat> to !free
  %d = fuse.load %x[%i, %i] : !rows -> !free
  %e = arith.addf %c, %d : !free
}

// The transposition leaves the slots column-major, an order that no reshape from
// 5x3 gives.
// CHECK-LABEL: @a_reshape_reorders_slots
//   CHECK-NOT: layout_conflict
fuse.tile_kernel @a_reshape_reorders_slots(%x: memref<5x3xf32>, %i: index) warps 1 {
  %a = fuse.load %x[%i, %i] : memref<5x3xf32> -> tensor<5x3xf32>
  %b = fuse.transpose %a [1, 0] : tensor<5x3xf32> to tensor<3x5xf32>
  %ones = arith.constant dense<1.0> : tensor<5x3xf32>
  %d = fuse.reshape %ones : tensor<5x3xf32> to tensor<3x5xf32>
  %e = arith.addf %b, %d : tensor<3x5xf32>
}

!offsets = tensor<128x4xi32>
!gathered = tensor<128x4xf32>
!row_to_a_lane = tensor<128x4xf32, #fuse.tiled<tiles = [[128, 4], [32, 4]], warp_dims = [-4], lane_dims = [-2]>>
!banks = memref<512xf32, #gpu.address_space<workgroup>>

// Lanes four words apart waste sectors that cost more than a cast, and banks that cost less.
// CHECK-LABEL: @a_gather_is_priced_by_its_memory
//       CHECK: fuse.gather %arg0
//  CHECK-NEXT: fuse.layout_conflict
//       CHECK: fuse.shared_alloc
//   CHECK-NOT: layout_conflict
fuse.tile_kernel @a_gather_is_priced_by_its_memory(%x: memref<512xf32>) warps 4 {
  %far = fuse.iota 0 : !offsets
  %a = fuse.gather %x[%far] order [1, 0] : memref<512xf32>, !offsets -> !gathered
  %b = fuse.layout_cast %a : !gathered to !row_to_a_lane
  %buffer = fuse.shared_alloc : !banks
  %near = fuse.iota 1 : !offsets
  %c = fuse.gather %buffer[%near] order [1, 0] : !banks, !offsets -> !gathered
  %d = fuse.layout_cast %c : !gathered to !row_to_a_lane
}
