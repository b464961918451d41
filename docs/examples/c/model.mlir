// Subtracts its mean from each column. The sums pass through the workspace.

#all = affine_map<(i, j) -> (i, j)>
#column = affine_map<(i, j) -> (j)>

func.func @centre(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c0 = arith.constant 0 : index
  %rows = tensor.dim %x, %c0 : tensor<?x3xf32>
  %integer = arith.index_cast %rows : index to i64
  %count = arith.sitofp %integer : i64 to f32
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %sums = linalg.reduce { arith.addf }
      ins(%x : tensor<?x3xf32>) outs(%zeros : tensor<3xf32>) dimensions = [0]

  %empty = tensor.empty(%rows) : tensor<?x3xf32>
  %centred = linalg.generic {indexing_maps = [#all, #column, #all],
                             iterator_types = ["parallel", "parallel"]}
      ins(%x, %sums : tensor<?x3xf32>, tensor<3xf32>) outs(%empty : tensor<?x3xf32>) {
  ^bb0(%value: f32, %sum: f32, %unused: f32):
    %mean = arith.divf %sum, %count : f32
    %difference = arith.subf %value, %mean : f32
    linalg.yield %difference : f32
  } -> tensor<?x3xf32>
  return %centred : tensor<?x3xf32>
}
