// A recurrence as long as a tensor says. Its slices tell the host how long that can be.
// INPUT: %inputs [T, 4, 16]
// INPUT: %length const(LENGTH)
// CASE: T=5 LENGTH=0
// CASE: T=5 LENGTH=3
// CASE: T=2 LENGTH=2
// TOLERANCE: atol=1e-4 rtol=1e-4
!state = tensor<4x16xf32>
func.func @main(%inputs: tensor<?x4x16xf32>, %start: tensor<4x16xf32>, %w: tensor<16x16xf32>,
                %length: tensor<index>) -> (tensor<4x16xf32>, f32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.extract %length[] : tensor<index>
  %h, %trace, %evens = scf.for %t = %c0 to %n step %c1
      iter_args(%now = %start, %sum = %zero, %count = %c0) -> (!state, f32, index) {
    %x = tensor.extract_slice %inputs[%t, 0, 0] [1, 4, 16] [1, 1, 1] : tensor<?x4x16xf32> to !state
    %mixed = linalg.matmul ins(%now, %w : !state, tensor<16x16xf32>) outs(%x : !state) -> !state
    %next = math.tanh %mixed : !state
    %corner = tensor.extract %next[%c0, %c0] : !state
    %more = arith.addf %sum, %corner : f32
    %counted = arith.addi %count, %t : index
    scf.yield %next, %more, %counted : !state, f32, index
  }
  return %h, %trace, %evens : !state, f32, index
}
