// RUN: fuse-opt %s --split-input-file --fuse-infer-layouts --verify-diagnostics

fuse.tile_kernel @op_without_a_rule(%i: index) warps 1 {
  %tile = fuse.iota 0 : tensor<32xi32>
  // expected-error @+2 {{'tensor.extract' op cannot work on tiles}}
  // expected-note @+1 {{fuse.map and fuse.inline can hold other code}}
  %element = tensor.extract %tile[%i] : tensor<32xi32>
}

// -----

fuse.tile_kernel @dynamic_tensor(%n: index) warps 1 {
  // expected-error @+1 {{works on 'tensor<?xf32>', but a tensor in a kernel must be a tile}}
  %tensor = tensor.empty(%n) : tensor<?xf32>
}

// -----

fuse.tile_kernel @huge_tile(%x: f32) warps 1 {
  // expected-error @+1 {{1048576x1048576 has more than 1073741824 elements}}
  %tile = fuse.splat %x : tensor<1048576x1048576xf32>
}
