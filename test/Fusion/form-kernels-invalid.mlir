// RUN: fuse-opt %s --split-input-file --fuse-form-kernels --verify-diagnostics

func.func @size_from_data(%x: tensor<64xf32>, %count: tensor<index>) -> tensor<?xf32> {
  // expected-note @below {{this value is on the device}}
  %n = tensor.extract %count[] : tensor<index>
  // expected-error @below {{cannot compile 'tensor.extract_slice': its shape depends on data}}
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<64xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func private @elsewhere(f32) -> f32

func.func @call_with_no_body(%x: tensor<64xf32>) -> tensor<64xf32> {
  %y = linalg.map ins(%x : tensor<64xf32>) outs(%x : tensor<64xf32>) (%v: f32, %out: f32) {
    // expected-error @below {{cannot compile 'func.call' inside 'linalg.map'}}
    // expected-note @below {{a kernel can hold arith, math}}
    %r = func.call @elsewhere(%v) : (f32) -> f32
    linalg.yield %r : f32
  }
  return %y : tensor<64xf32>
}

// -----

func.func @entangled_results(%x: tensor<8x8xi32>, %init: tensor<8xi32>) -> tensor<8xi32> {
  // expected-error @below {{each element of result 0 depends on the running values of many elements of result 1}}
  // expected-note @below {{compute the two results with two ops}}
  %y:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<8x8xi32>) outs(%init, %init : tensor<8xi32>, tensor<8xi32>) {
  ^bb0(%v: i32, %row: i32, %column: i32):
    %a = arith.addi %row, %column : i32
    %b = arith.addi %column, %v : i32
    linalg.yield %a, %b : i32, i32
  } -> (tensor<8xi32>, tensor<8xi32>)
  return %y#0 : tensor<8xi32>
}
