// A scalar that is read from a tensor stays on the device.
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.2
func.func @main(%x: tensor<4096xf32>, %step: tensor<i32>) -> tensor<4096xf32> {
  %count = tensor.extract %step[] : tensor<i32>
  %real = arith.sitofp %count : i32 to f32
  %splat = tensor.splat %real : tensor<4096xf32>
  %y = arith.mulf %x, %splat : tensor<4096xf32>
  return %y : tensor<4096xf32>
}
