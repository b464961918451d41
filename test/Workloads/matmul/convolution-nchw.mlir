// Channels first and dilated, with a bias and a ReLU in the epilogue.
// INPUT: %x range(-4, 5)
// INPUT: %w range(-4, 5)
// INPUT: %bias range(-4, 5)
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// TENSOR-CORES: required
!y = tensor<2x24x7x5xf32>
func.func @main(%x: tensor<2x16x11x9xf16>, %w: tensor<24x16x3x3xf16>, %bias: tensor<24xf32>)
    -> tensor<2x24x7x5xf32> {
  %zeros = arith.constant dense<0.0> : !y
  %sums = linalg.conv_2d_nchw_fchw {dilations = dense<2> : tensor<2xi64>}
      ins(%x, %w : tensor<2x16x11x9xf16>, tensor<24x16x3x3xf16>) outs(%zeros : !y) -> !y
  %biases = linalg.broadcast ins(%bias : tensor<24xf32>) outs(%zeros : !y) dimensions = [0, 2, 3]
  %biased = arith.addf %sums, %biases : !y
  %y = arith.maximumf %biased, %zeros : !y
  return %y : !y
}
