// A chain with three results of three widths reads its operands once.
// INPUT: %x [N] special
// INPUT: %y [N]
// CASE: N=8192
// CASE: N=4099
// CASE: N=0 edge
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.3
func.func @main(%x: tensor<?xf32>, %y: tensor<?xf16>) -> (tensor<?xf32>, tensor<?xbf16>, tensor<?xi1>) {
  %wide = arith.extf %y : tensor<?xf16> to tensor<?xf32>
  %product = arith.mulf %x, %wide : tensor<?xf32>
  %sum = arith.addf %product, %x : tensor<?xf32>
  %narrow = arith.truncf %sum : tensor<?xf32> to tensor<?xbf16>
  %less = arith.cmpf olt, %sum, %wide : tensor<?xf32>
  return %sum, %narrow, %less : tensor<?xf32>, tensor<?xbf16>, tensor<?xi1>
}
