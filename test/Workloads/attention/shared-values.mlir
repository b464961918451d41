// Two heads share their values, but each has keys of its own, as when a model
// stores its keys expanded.
// TOLERANCE: atol=1e-5 rtol=1e-5
// MAX-LAUNCHES: 1
#rows = affine_map<(g, h, i, j, d) -> (g, h, i, d)>
#scores = affine_map<(g, h, i, j, d) -> (g, h, i, j)>
!queries = tensor<3x2x21x16xf32>
!scores = tensor<3x2x21x37xf32>
func.func @main(%q: tensor<3x2x21x16xf32>, %k: tensor<3x2x37x16xf32>, %v: tensor<3x37x16xf32>)
    -> tensor<3x2x21x16xf32> {
  %zeros = arith.constant dense<0.0> : !scores
  %s = linalg.contract
      indexing_maps = [#rows, affine_map<(g, h, i, j, d) -> (g, h, j, d)>, #scores]
      ins(%q, %k : !queries, tensor<3x2x37x16xf32>) outs(%zeros : !scores) -> !scores
  %p = linalg.softmax dimension(3) ins(%s : !scores) outs(%s : !scores) -> !scores
  %init = arith.constant dense<0.0> : !queries
  %y = linalg.contract
      indexing_maps = [#scores, affine_map<(g, h, i, j, d) -> (g, j, d)>, #rows]
      ins(%p, %v : !scores, tensor<3x37x16xf32>) outs(%init : !queries) -> !queries
  return %y : !queries
}
