// A computed factor of bytes whose vectors lie along the rows, of which a tile has few.
// INPUT: %a bits
// INPUT: %b bits
// MAX-LAUNCHES: 1
// TENSOR-CORES: required
func.func @main(%a: tensor<128x64x2xi64>, %b: tensor<64x96xi8>) -> tensor<2x128x96xi32> {
  %bytes = arith.trunci %a : tensor<128x64x2xi64> to tensor<128x64x2xi8>
  %zero = arith.constant dense<0> : tensor<2x128x96xi32>
  %y = linalg.contract indexing_maps = [affine_map<(m, k, g, n) -> (m, k, g)>,
      affine_map<(m, k, g, n) -> (k, n)>, affine_map<(m, k, g, n) -> (g, m, n)>]
      ins(%bytes, %b : tensor<128x64x2xi8>, tensor<64x96xi8>)
      outs(%zero : tensor<2x128x96xi32>) -> tensor<2x128x96xi32>
  return %y : tensor<2x128x96xi32>
}
