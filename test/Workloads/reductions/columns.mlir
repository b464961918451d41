// A middle axis, onto an initial value that is not neutral.
// INPUT: %x range(-9, 9)
// INPUT: %init range(-9, 9)
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.15
func.func @main(%x: tensor<5x75x136xf32>, %init: tensor<5x136xf32>) -> tensor<5x136xf32> {
  %square = arith.mulf %x, %x : tensor<5x75x136xf32>
  %y = linalg.reduce { arith.addf } ins(%square : tensor<5x75x136xf32>) outs(%init : tensor<5x136xf32>) dimensions = [1]
  return %y : tensor<5x136xf32>
}
