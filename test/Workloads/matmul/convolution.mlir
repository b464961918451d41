// Padded and strided, with no copy of the image.
// INPUT: %x range(-4, 5)
// INPUT: %w range(-4, 5)
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 4
// TENSOR-CORES: required
func.func @main(%x: tensor<2x11x9x16xf16>, %w: tensor<3x3x16x32xf16>) -> tensor<2x6x5x32xf32> {
  %none = arith.constant 0.0 : f16
  %padded = tensor.pad %x low[0, 1, 1, 0] high[0, 1, 1, 0] {
  ^bb0(%n: index, %i: index, %j: index, %c: index):
    tensor.yield %none : f16
  } : tensor<2x11x9x16xf16> to tensor<2x13x11x16xf16>
  %zero = arith.constant dense<0.0> : tensor<2x6x5x32xf32>
  %y = linalg.conv_2d_nhwc_hwcf {strides = dense<2> : tensor<2xi64>}
      ins(%padded, %w : tensor<2x13x11x16xf16>, tensor<3x3x16x32xf16>)
      outs(%zero : tensor<2x6x5x32xf32>) -> tensor<2x6x5x32xf32>
  return %y : tensor<2x6x5x32xf32>
}
