// Two 4-bit weights to a byte, with a scale for each column, are never stored unpacked.
// INPUT: %x range(-4, 5)
// INPUT: %packed bits
// INPUT: %scale range(1, 4)
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 4
// TENSOR-CORES: required
func.func @main(%x: tensor<32x128xf16>, %packed: tensor<128x32xi8>, %scale: tensor<64xf16>) -> tensor<32x64xf32> {
  %four = arith.constant 4 : i8
  %mask = arith.constant 15 : i8
  %e = tensor.empty() : tensor<128x32x2xf16>
  %pairs = linalg.generic {indexing_maps = [affine_map<(k, n, h) -> (k, n)>, affine_map<(k, n, h) -> (2 * n + h)>,
      affine_map<(k, n, h) -> (k, n, h)>], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%packed, %scale : tensor<128x32xi8>, tensor<64xf16>) outs(%e : tensor<128x32x2xf16>) {
  ^bb0(%byte: i8, %s: f16, %out: f16):
    %h = linalg.index 2 : index
    %half = arith.index_cast %h : index to i8
    %shift = arith.muli %half, %four : i8
    %shifted = arith.shrui %byte, %shift : i8
    %nibble = arith.andi %shifted, %mask : i8
    %real = arith.uitofp %nibble : i8 to f16
    %weight = arith.mulf %real, %s : f16
    linalg.yield %weight : f16
  } -> tensor<128x32x2xf16>
  %w = tensor.collapse_shape %pairs [[0], [1, 2]] : tensor<128x32x2xf16> into tensor<128x64xf16>
  %zero = arith.constant dense<0.0> : tensor<32x64xf32>
  %y = linalg.matmul ins(%x, %w : tensor<32x128xf16>, tensor<128x64xf16>) outs(%zero : tensor<32x64xf32>) -> tensor<32x64xf32>
  return %y : tensor<32x64xf32>
}
