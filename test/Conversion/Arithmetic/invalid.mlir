// RUN: fuse-opt %s --fuse-lower-arithmetic --split-input-file --verify-diagnostics -o /dev/null

gpu.module @kernels {
  func.func @narrow_float(%x: f8E4M3FN) -> f32 {
    // expected-error @+1 {{'arith.extf' op on 'f8E4M3FN' is not supported; use f64, f32, f16 or bf16}}
    %y = arith.extf %x : f8E4M3FN to f32
    return %y : f32
  }
}

// -----

gpu.module @kernels {
  func.func @wide_float(%x: vector<2xf128>) -> vector<2xf128> {
    // expected-error @+1 {{'math.exp' op on 'f128' is not supported}}
    %y = math.exp %x : vector<2xf128>
    return %y : vector<2xf128>
  }
}

// -----

gpu.module @kernels {
  func.func @wide_integer(%x: i128) -> f32 {
    // expected-error @+1 {{'arith.sitofp' op on 'i128' is not supported; use at most 64 bits}}
    %y = arith.sitofp %x : i128 to f32
    return %y : f32
  }
}

// -----

gpu.module @kernels {
  func.func @tile(%x: tensor<4xf32>) -> tensor<4xf32> {
    // expected-error @+1 {{'math.exp' op on 'tensor<4xf32>' is not per-thread code}}
    %y = math.exp %x : tensor<4xf32>
    return %y : tensor<4xf32>
  }
}

// -----

gpu.module @kernels {
  func.func @scaled(%x: f16, %scale: f16) -> f32 {
    // expected-error @+1 {{'arith.scaling_extf' op is not supported; convert, then apply the scale}}
    %y = arith.scaling_extf %x, %scale : f16, f16 to f32
    return %y : f32
  }
}
