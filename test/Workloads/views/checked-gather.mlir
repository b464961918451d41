// Rows of a table, with the check that PyTorch puts before each lookup.
// INPUT: %ids range(0, LIMIT)
// CASE: LIMIT=50
// CASE: LIMIT=90 invalid
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.2
func.func @main(%table: tensor<50x128xf32>, %ids: tensor<48xi64>) -> tensor<48x128xf32> {
  %rows = arith.constant 50 : index
  %e = tensor.empty() : tensor<48x128xf32>
  %found = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]} ins(%ids : tensor<48xi64>) outs(%e : tensor<48x128xf32>) {
  ^bb0(%id: i64, %out: f32):
    %row = arith.index_cast %id : i64 to index
    %ok = arith.cmpi slt, %row, %rows : index
    cf.assert %ok, "no such row"
    %j = linalg.index 1 : index
    %v = tensor.extract %table[%row, %j] : tensor<50x128xf32>
    linalg.yield %v : f32
  } -> tensor<48x128xf32>
  %y = arith.mulf %found, %found : tensor<48x128xf32>
  return %y : tensor<48x128xf32>
}
