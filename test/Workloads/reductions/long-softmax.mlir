// A row too long for registers is read once for its maximum and its sum, and once for the result.
// The logarithm of the sum shows what an empty row gives.
//
// INPUT: %x [M, N] normal(0, 4) special(-inf)
// CASE: M=3 N=20000
// CASE: M=2 N=9001 edge
// CASE: M=2 N=0 edge
// TOLERANCE: atol=1e-9 rtol=2e-4
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.55

!t = tensor<?x?xf32>
!row = tensor<?xf32>

func.func @main(%x: tensor<?x?xf32>) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %never = arith.constant 0xFF800000 : f32
  %rows = tensor.dim %x, %c0 : !t
  %lowest = tensor.splat %never[%rows] : !row
  %zeros = tensor.splat %zero[%rows] : !row
  %max = linalg.reduce { arith.maximumf } ins(%x : !t) outs(%lowest : !row) dimensions = [1]
  %maxes = linalg.broadcast ins(%max : !row) outs(%x : !t) dimensions = [1]
  %shifted = arith.subf %x, %maxes : !t
  %exp = math.exp %shifted : !t
  %sum = linalg.reduce { arith.addf } ins(%exp : !t) outs(%zeros : !row) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : !row) outs(%x : !t) dimensions = [1]
  %y = arith.divf %exp, %sums : !t
  %log = math.log %sum : !row
  return %y, %log : !t, !row
}
