// The initial value counts once, however many blocks share the work.
// INPUT: %x [N]
// CASE: N=400003
// CASE: N=5 edge
// CASE: N=0 edge
// TOLERANCE: exact
// MAX-LAUNCHES: 2
// MAX-TRAFFIC: 1.1
func.func @main(%x: tensor<?xi32>) -> tensor<i32> {
  %seven = arith.constant dense<7> : tensor<i32>
  %y = linalg.reduce { arith.addi } ins(%x : tensor<?xi32>) outs(%seven : tensor<i32>) dimensions = [0]
  return %y : tensor<i32>
}
