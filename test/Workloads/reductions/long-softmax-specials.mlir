// Down the columns, most of which meet neither NaN nor infinity, with upstream's `maxnumf`.
//
// INPUT: %x normal(0, 4) special(nan, inf, -inf)
// TOLERANCE: atol=1e-9 rtol=1e-4
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.55

func.func @main(%x: tensor<3000x32xf32>) -> tensor<3000x32xf32> {
  %y = linalg.softmax dimension(0) ins(%x : tensor<3000x32xf32>) outs(%x : tensor<3000x32xf32>)
      -> tensor<3000x32xf32>
  return %y : tensor<3000x32xf32>
}
