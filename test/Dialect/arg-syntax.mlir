// RUN: fuse-opt %s --split-input-file --verify-diagnostics | fuse-opt --split-input-file | FileCheck %s

#second = #fuse.input<1>

// CHECK-LABEL: fuse.kernel @type_after_an_arg
fuse.kernel @type_after_an_arg inputs(memref<8x8xf32>, memref<8x8xf32>)
    outputs(memref<8x8xf32>, memref<8x8xf32>) sizes(%n) {
  // CHECK: fuse.matmul #fuse.input<0>, #fuse.input<1> -> #fuse.local<0> : f32
  fuse.matmul #fuse.input<0>, #fuse.input<1> -> #fuse.local<0> : f32
  fuse.block {
    // CHECK: fuse.read #fuse.local<0> : f32
    %plain = fuse.read #fuse.local<0> : f32
    // CHECK: fuse.read #fuse.input<1> : f32
    %alias = fuse.read #second : f32
    // CHECK: fuse.read #fuse.literal<1 : i8> : i8
    %literal = fuse.read #fuse.literal<1 : i8> : i8
    // CHECK: fuse.read #fuse.input<0> {tag} : f32
    %tagged = fuse.read #fuse.input<0> {tag} : f32
    // CHECK: fuse.read #fuse.input<0> at #{{.+}} [%{{.+}}] : f32
    %mapped = fuse.read #fuse.input<0> at affine_map<(i, j)[n] -> (n, j)> [%n] : f32
    // CHECK: fuse.write %{{.+}}, #fuse.output<0> : f32
    fuse.write %plain, #fuse.output<0> : f32
    // CHECK: fuse.write %{{.+}}, #fuse.output<1> at #{{.+}} : f32
    fuse.write %plain, #fuse.output<1> at affine_map<(i, j) -> (j, i)> : f32
  }
}

// -----

fuse.kernel @not_an_arg {
  fuse.block [1] {
    // expected-error @below {{expected a FuseArg such as #fuse.input<0>, but got #fuse.splat}}
    %x = fuse.read #fuse.splat : f32
  }
}
