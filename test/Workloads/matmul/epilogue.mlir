// A linear layer: transposed weights, a bias, a rectifier and a cast.
// INPUT: %x [M, 96] range(-4, 5)
// INPUT: %w range(-4, 5)
// INPUT: %bias range(-4, 5)
// CASE: M=70
// CASE: M=1 edge
// CASE: M=0 edge
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 3
// TENSOR-CORES: required
!sums = tensor<?x80xf32>
func.func @main(%x: tensor<?x96xf16>, %w: tensor<80x96xf16>, %bias: tensor<80xf32>) -> tensor<?x80xf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x96xf16>
  %zeros = tensor.splat %zero[%m] : !sums
  %e = tensor.empty() : tensor<96x80xf16>
  %t = linalg.transpose ins(%w : tensor<80x96xf16>) outs(%e : tensor<96x80xf16>) permutation = [1, 0]
  %b = linalg.broadcast ins(%bias : tensor<80xf32>) outs(%zeros : !sums) dimensions = [0]
  %p = linalg.matmul ins(%x, %t : tensor<?x96xf16>, tensor<96x80xf16>) outs(%b : !sums) -> !sums
  %rectified = arith.maximumf %p, %zeros : !sums
  %y = arith.truncf %rectified : !sums to tensor<?x80xf16>
  return %y : tensor<?x80xf16>
}
