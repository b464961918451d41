// Rows of any length: short, odd, in registers, and looped over.
// INPUT: %x [M, N] normal(0, 3) special(-inf)
// CASE: M=70 N=32
// CASE: M=9 N=1001
// CASE: M=3 N=4096
// CASE: M=2 N=40001 edge
// CASE: M=0 N=5 edge
// TOLERANCE: atol=1e-9 rtol=2e-4
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.3
func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %y = linalg.softmax dimension(1) ins(%x : tensor<?x?xf32>) outs(%x : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}
