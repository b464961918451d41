// Few distinct values make ties, of which the first wins. NaN never does.
// INPUT: %x [M, N] range(0, 40) special(nan, -inf)
// CASE: M=12 N=704
// CASE: M=1 N=150001
// CASE: M=5 N=1 edge
// TOLERANCE: exact
// MAX-LAUNCHES: 2
// MAX-TRAFFIC: 1.15
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @main(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xindex>) {
  %c0 = arith.constant 0 : index
  %least = arith.constant 0xFF800000 : f32
  %m = tensor.dim %x, %c0 : tensor<?x?xf32>
  %values = tensor.splat %least[%m] : tensor<?xf32>
  %places = tensor.splat %c0[%m] : tensor<?xindex>
  %y:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<?x?xf32>) outs(%values, %places : tensor<?xf32>, tensor<?xindex>) {
  ^bb0(%v: f32, %best: f32, %at: index):
    %j = linalg.index 1 : index
    %wins = arith.cmpf ogt, %v, %best : f32
    %value = arith.select %wins, %v, %best : f32
    %place = arith.select %wins, %j, %at : index
    linalg.yield %value, %place : f32, index
  } -> (tensor<?xf32>, tensor<?xindex>)
  return %y#0, %y#1 : tensor<?xf32>, tensor<?xindex>
}
