// The padding is not negated, and a strided slice then overwrites part of it.
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.3
func.func @main(%x: tensor<29x112xf32>, %patch: tensor<5x16xf32>, %border: f32) -> tensor<32x128xf32> {
  %negated = arith.negf %x : tensor<29x112xf32>
  %padded = tensor.pad %negated low[1, 8] high[2, 8] {
  ^bb0(%i: index, %j: index):
    tensor.yield %border : f32
  } : tensor<29x112xf32> to tensor<32x128xf32>
  %y = tensor.insert_slice %patch into %padded[0, 3] [5, 16] [7, 2] : tensor<5x16xf32> into tensor<32x128xf32>
  return %y : tensor<32x128xf32>
}
