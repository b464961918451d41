// RUN: fuse-opt %s --fuse-infer-layouts --fuse-insert-layout-casts=remarks --verify-diagnostics
// RUN: grep -v // %s | fuse-opt --fuse-infer-layouts --fuse-insert-layout-casts 2>&1 >/dev/null | count 0

!buffer = memref<64x64xf16>
!free = tensor<64x64xf16>
!wgmma = tensor<64x64xf16, #fuse.tiled<wgmma>>
!respelled = tensor<64x64xf16, #fuse.tiled<wgmma_acc_32bit>>
!upcast = tensor<64x64xf16, #fuse.tiled<wgmma_upcast_2x>>
!strided = tensor<64x64xf16, #fuse.strided<8>>

fuse.tile_kernel @each_route(%x: !buffer, %i: index) warps 4 {
  // expected-note @below {{the first layout comes from this 'fuse.load'}}
  %a = fuse.load %x[%i, %i] : !buffer -> !wgmma
  %free = fuse.layout_cast %a : !wgmma to !free

  // expected-remark @+2 {{inserted a cast of 'tensor<64x64xf16>' from #fuse.tiled<wgmma> to #fuse.tiled<wgmma_acc_32bit>, with no instructions (cost 0)}}
  // expected-note @+1 {{the second layout comes from this 'fuse.layout_cast'}}
  %b = fuse.layout_cast %free : !free to !respelled

  // expected-remark @+2 {{to #fuse.tiled<wgmma_upcast_2x>, by shuffles}}
  // expected-note @+1 {{the second layout comes from this 'fuse.layout_cast'}}
  %c = fuse.layout_cast %free : !free to !upcast

  // expected-remark-re @+2 {{to #fuse.strided<8>, through shared memory (cost {{[0-9]+}}), for 2 uses}}
  // expected-note @+1 {{the second layout comes from this 'fuse.layout_cast'}}
  %d = fuse.layout_cast %free : !free to !strided
  %e = fuse.layout_cast %free : !free to !strided
}

// The notes name the ops that chose the layouts, not the cast's neighbours.
fuse.tile_kernel @distant_anchors(%x: memref<64x64xf32>, %y: memref<64x64xf32, strided<[1, 64]>>, %i: index) warps 4 {
  // expected-note @+1 {{the first layout comes from this 'fuse.load'}}
  %a = fuse.load %x[%i, %i] : memref<64x64xf32> -> tensor<64x64xf32>
  %b = arith.truncf %a : tensor<64x64xf32> to !free
  // expected-remark @+1 {{through shared memory}}
  %c = arith.extf %b : !free to tensor<64x64xf32>
  // expected-note @+1 {{the second layout comes from this 'fuse.store'}}
  fuse.store %c, %y[%i, %i] : tensor<64x64xf32>, memref<64x64xf32, strided<[1, 64]>>
}
