// A batch in the middle of one factor, and two reduced dimensions.
// INPUT: %a range(-4, 5)
// INPUT: %b range(-4, 5)
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 2.5
// TENSOR-CORES: required
func.func @main(%a: tensor<40x3x2x32xbf16>, %b: tensor<3x2x32x48xbf16>) -> tensor<3x40x48xf32> {
  %zero = arith.constant dense<0.0> : tensor<3x40x48xf32>
  %y = linalg.contract indexing_maps = [affine_map<(b, m, n, k, l) -> (m, b, k, l)>,
      affine_map<(b, m, n, k, l) -> (b, k, l, n)>, affine_map<(b, m, n, k, l) -> (b, m, n)>]
      ins(%a, %b : tensor<40x3x2x32xbf16>, tensor<3x2x32x48xbf16>)
      outs(%zero : tensor<3x40x48xf32>) -> tensor<3x40x48xf32>
  return %y : tensor<3x40x48xf32>
}
