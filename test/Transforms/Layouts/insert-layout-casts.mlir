// RUN: fuse-opt %s --split-input-file --fuse-insert-layout-casts --verify-diagnostics | FileCheck %s

!buffer = memref<64x64xf32>
!a = tensor<64x64xf32, #fuse.tiled<wgmma>>
!b = tensor<64x64xf32, #fuse.strided<4>>

// CHECK-LABEL: @shared_by_both_branches
//       CHECK: %[[CAST:.+]] = fuse.layout_cast
//  CHECK-NEXT: scf.if
//  CHECK-NEXT:   fuse.store %[[CAST]]
//  CHECK-NEXT: else
//  CHECK-NEXT:   fuse.store %[[CAST]]
fuse.tile_kernel @shared_by_both_branches(%x: !buffer, %i: index, %flag: i1) warps 4 {
  %a = fuse.load %x[%i, %i] : !buffer -> !a
  scf.if %flag {
    %b = fuse.layout_conflict %a : !a to !b
    fuse.store %b, %x[%i, %i] : !b, !buffer
  } else {
    %b = fuse.layout_conflict %a : !a to !b
    fuse.store %b, %x[%i, %i] : !b, !buffer
  }
}

// CHECK-LABEL: @stays_in_its_branch_but_leaves_the_loops
//       CHECK: scf.if
//  CHECK-NEXT:   fuse.layout_cast
//  CHECK-NEXT:   scf.for
fuse.tile_kernel @stays_in_its_branch_but_leaves_the_loops(%x: !buffer, %n: index, %flag: i1) warps 4 {
  %a = fuse.load %x[%n, %n] : !buffer -> !a
  scf.if %flag {
    scf.for %i = %n to %n step %n {
      scf.for %j = %n to %n step %n {
        %b = fuse.layout_conflict %a : !a to !b
        fuse.store %b, %x[%i, %j] : !b, !buffer
      }
    }
  }
}

// CHECK-LABEL: @only_casts_that_change_nothing_go
//       CHECK: %[[A:.+]] = fuse.load
//  CHECK-NEXT: %[[B:.+]] = fuse.layout_cast %[[A]]
//  CHECK-NEXT: fuse.store %[[B]]
fuse.tile_kernel @only_casts_that_change_nothing_go(%x: !buffer, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] : !buffer -> !a
  %same = fuse.layout_cast %a : !a to !a
  %b = fuse.layout_cast %same : !a to !b
  fuse.store %b, %x[%i, %i] : !b, !buffer
}

// -----

fuse.tile_kernel @before_inference() warps 1 {
  %a = fuse.iota 0 : tensor<32xi32>
  // expected-error @+1 {{has a tile without a layout; run fuse-infer-layouts first}}
  %b = fuse.layout_cast %a : tensor<32xi32> to tensor<32xi32, #fuse.strided<1>>
}
