func.func @negate(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = arith.negf %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func @main() {
  %ones = arith.constant dense<1.0> : tensor<8xf32>
  %y = call @negate(%ones) : (tensor<8xf32>) -> tensor<8xf32>
  return
}
