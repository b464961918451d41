// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.05
func.func @main(%x: tensor<30x64xf32>) -> tensor<4x4x8x16xf32> {
  %one = arith.constant 1.0 : f32
  %e = tensor.empty() : tensor<4x4x8x16xf32>
  %y = linalg.pack %x padding_value(%one : f32) outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
      inner_tiles = [8, 16] into %e : tensor<30x64xf32> -> tensor<4x4x8x16xf32>
  return %y : tensor<4x4x8x16xf32>
}
