// A hash is not associative, so its iterations run in order.
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.05
func.func @main(%x: tensor<45x96xi32>, %seed: tensor<96xi32>) -> tensor<96xi32> {
  %prime = arith.constant 31 : i32
  %y = linalg.reduce ins(%x : tensor<45x96xi32>) outs(%seed : tensor<96xi32>) dimensions = [0]
    (%v: i32, %hash: i32) {
      %scaled = arith.muli %hash, %prime : i32
      %next = arith.xori %scaled, %v : i32
      linalg.yield %next : i32
    }
  return %y : tensor<96xi32>
}
