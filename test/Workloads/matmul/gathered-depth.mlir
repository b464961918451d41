// Copies run ahead of the last step, and must not read ids past the last.
// INPUT: %table range(-4, 5)
// INPUT: %ids range(0, 100)
// INPUT: %x range(-4, 5)
// TOLERANCE: exact
// MAX-LAUNCHES: 1
!y = tensor<4099x4xf32>
func.func @main(%table: tensor<100x4xf32>, %ids: tensor<48xi64>, %x: tensor<4099x48xf32>)
    -> tensor<4099x4xf32> {
  %empty = tensor.empty() : tensor<48x4xf32>
  %rows = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%ids : tensor<48xi64>) outs(%empty : tensor<48x4xf32>) {
  ^bb0(%id: i64, %out: f32):
    %j = linalg.index 1 : index
    %i = arith.index_cast %id : i64 to index
    %element = tensor.extract %table[%i, %j] : tensor<100x4xf32>
    linalg.yield %element : f32
  } -> tensor<48x4xf32>
  %zeros = arith.constant dense<0.0> : !y
  %y = linalg.matmul ins(%x, %rows : tensor<4099x48xf32>, tensor<48x4xf32>) outs(%zeros : !y) -> !y
  return %y : !y
}
