// RUN: fuse-opt %s --split-input-file --fuse-form-kernels --verify-diagnostics \
// RUN:   --fuse-schedule="chip=sm_90a remarks" -o /dev/null

func.func @fast(%a: tensor<256x64xf16>, %c: tensor<256x256xf32>, %b: tensor<64x256xf16>)
    -> tensor<256x256xf32> {
  %y = linalg.matmul ins(%a, %b : tensor<256x64xf16>, tensor<64x256xf16>)
      outs(%c : tensor<256x256xf32>) -> tensor<256x256xf32>
  return %y : tensor<256x256xf32>
}

// -----

func.func @f32(%a: tensor<64x64xf32>) -> tensor<64x64xf32> {
  // expected-remark @below {{tensor cores do not take factors of 'f32' without allow-tf32}}
  %y = linalg.matmul ins(%a, %a : tensor<64x64xf32>, tensor<64x64xf32>)
      outs(%a : tensor<64x64xf32>) -> tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// -----

func.func @odd_rows(%a: tensor<65x65xf16>) -> tensor<65x65xf16> {
  // expected-remark @below {{a factor's rows are not known to start at multiples of 16 bytes}}
  %y = linalg.matmul ins(%a, %a : tensor<65x65xf16>, tensor<65x65xf16>)
      outs(%a : tensor<65x65xf16>) -> tensor<65x65xf16>
  return %y : tensor<65x65xf16>
}

// -----

func.func @bytes_across_depth(%a: tensor<64x64xi8>, %c: tensor<64x64xi32>) -> tensor<64x64xi32> {
  // expected-remark @below {{takes mma.sync and not wgmma, because TMA cannot deliver a factor}}
  %y = linalg.matmul ins(%a, %a : tensor<64x64xi8>, tensor<64x64xi8>)
      outs(%c : tensor<64x64xi32>) -> tensor<64x64xi32>
  return %y : tensor<64x64xi32>
}
