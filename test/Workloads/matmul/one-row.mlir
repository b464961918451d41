// One row makes a reduction, which reads the matrix once.
// INPUT: %x range(-4, 5)
// INPUT: %w range(-4, 5)
// TOLERANCE: exact
// MAX-LAUNCHES: 2
// MAX-TRAFFIC: 1.3
func.func @main(%x: tensor<1x200xf16>, %w: tensor<200x256xf16>) -> tensor<1x256xf32> {
  %zero = arith.constant dense<0.0> : tensor<1x256xf32>
  %y = linalg.matmul ins(%x, %w : tensor<1x200xf16>, tensor<200x256xf16>) outs(%zero : tensor<1x256xf32>) -> tensor<1x256xf32>
  return %y : tensor<1x256xf32>
}
