// A bias along the rows and a scale down the columns.
// INPUT: %x [M, N]
// INPUT: %bias [N]
// INPUT: %scale [M]
// CASE: M=40 N=512
// CASE: M=13 N=77 edge
// CASE: M=1 N=1 edge
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.5
func.func @main(%x: tensor<?x?xf32>, %bias: tensor<?xf32>, %scale: tensor<?xf32>) -> tensor<?x?xf32> {
  %b = linalg.broadcast ins(%bias : tensor<?xf32>) outs(%x : tensor<?x?xf32>) dimensions = [0]
  %s = linalg.broadcast ins(%scale : tensor<?xf32>) outs(%x : tensor<?x?xf32>) dimensions = [1]
  %sum = arith.addf %x, %b : tensor<?x?xf32>
  %y = arith.mulf %sum, %s : tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
