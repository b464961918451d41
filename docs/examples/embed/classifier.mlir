// softmax(tanh(x @ w + bias)), in TOSA.

!scores = tensor<1x32x4xf32>
!column = tensor<1x32x1xf32>

func.func @main(%x: tensor<1x32x16xf32>, %w: tensor<1x16x4xf32>) -> !scores {
  %zero_point = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %bias = "tosa.const"() {values = dense<[[[0.5, -1.0, 0.0, 2.0]]]> : tensor<1x1x4xf32>}
      : () -> tensor<1x1x4xf32>
  %product = tosa.matmul %x, %w, %zero_point, %zero_point
      : (tensor<1x32x16xf32>, tensor<1x16x4xf32>, tensor<1xf32>, tensor<1xf32>) -> !scores
  %biased = tosa.add %product, %bias : (!scores, tensor<1x1x4xf32>) -> !scores
  %bounded = tosa.tanh %biased : (!scores) -> !scores
  %exp = tosa.exp %bounded : (!scores) -> !scores
  %sum = tosa.reduce_sum %exp {axis = 2 : i32} : (!scores) -> !column
  %scale = tosa.reciprocal %sum : (!column) -> !column
  %softmax = tosa.mul %exp, %scale, %shift : (!scores, !column, tensor<1xi8>) -> !scores
  return %softmax : !scores
}
