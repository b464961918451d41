// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.05
func.func @main(%x: tensor<2x12x10x32xf16>) -> tensor<2x6x5x32xf16> {
  %window = tensor.empty() : tensor<2x2xf16>
  %least = arith.constant dense<0xFC00> : tensor<2x6x5x32xf16>
  %y = linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>}
      ins(%x, %window : tensor<2x12x10x32xf16>, tensor<2x2xf16>)
      outs(%least : tensor<2x6x5x32xf16>) -> tensor<2x6x5x32xf16>
  return %y : tensor<2x6x5x32xf16>
}
