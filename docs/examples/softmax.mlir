// Softmax along the rows of a matrix of any size. Run one by one, these ops would
// read a matrix five times and write one three times. Fused, they are one launch.

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>

func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %minus_infinity = arith.constant 0xFF800000 : f32
  %rows = tensor.dim %x, %c0 : tensor<?x?xf32>
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %vector = tensor.empty(%rows) : tensor<?xf32>
  %matrix = tensor.empty(%rows, %columns) : tensor<?x?xf32>

  %lowest = linalg.fill ins(%minus_infinity : f32) outs(%vector : tensor<?xf32>) -> tensor<?xf32>
  %max = linalg.reduce { arith.maximumf }
      ins(%x : tensor<?x?xf32>) outs(%lowest : tensor<?xf32>) dimensions = [1]

  %shifted = linalg.generic {indexing_maps = [#all, #row, #all],
                             iterator_types = ["parallel", "parallel"]}
      ins(%x, %max : tensor<?x?xf32>, tensor<?xf32>) outs(%matrix : tensor<?x?xf32>) {
  ^bb0(%value: f32, %row_max: f32, %unused: f32):
    %difference = arith.subf %value, %row_max : f32
    linalg.yield %difference : f32
  } -> tensor<?x?xf32>

  %exp = linalg.exp ins(%shifted : tensor<?x?xf32>) outs(%matrix : tensor<?x?xf32>) -> tensor<?x?xf32>

  %zeros = linalg.fill ins(%zero : f32) outs(%vector : tensor<?xf32>) -> tensor<?xf32>
  %sum = linalg.reduce { arith.addf }
      ins(%exp : tensor<?x?xf32>) outs(%zeros : tensor<?xf32>) dimensions = [1]

  %softmax = linalg.generic {indexing_maps = [#all, #row, #all],
                             iterator_types = ["parallel", "parallel"]}
      ins(%exp, %sum : tensor<?x?xf32>, tensor<?xf32>) outs(%matrix : tensor<?x?xf32>) {
  ^bb0(%value: f32, %row_sum: f32, %unused: f32):
    %quotient = arith.divf %value, %row_sum : f32
    linalg.yield %quotient : f32
  } -> tensor<?x?xf32>

  return %softmax : tensor<?x?xf32>
}
