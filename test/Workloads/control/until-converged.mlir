// A loop as StableHLO has it, with even its counter in a tensor. It stops on data or on the count.
// INPUT: %x uniform(0, HIGH)
// CASE: HIGH=1
// CASE: HIGH=20
// CASE: HIGH=100000
// TOLERANCE: exact
!t = tensor<8x32xf32>
func.func @main(%x: tensor<8x32xf32>) -> (tensor<8x32xf32>, tensor<i32>) {
  %zero = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  %most = arith.constant dense<7> : tensor<i32>
  %enough = arith.constant dense<1.0> : tensor<f32>
  %steps, %y = scf.while (%i = %zero, %now = %x) : (tensor<i32>, !t) -> (tensor<i32>, !t) {
    %largest = linalg.reduce { arith.maximumf } ins(%now : !t) outs(%enough : tensor<f32>) dimensions = [0, 1]
    %is_far = arith.cmpf ogt, %largest, %enough : tensor<f32>
    %has_time = arith.cmpi slt, %i, %most : tensor<i32>
    %both = arith.andi %is_far, %has_time : tensor<i1>
    %goes_on = tensor.extract %both[] : tensor<i1>
    scf.condition(%goes_on) %i, %now : tensor<i32>, !t
  } do {
  ^bb0(%i: tensor<i32>, %now: !t):
    %halves = arith.constant dense<0.5> : !t
    %next = arith.mulf %now, %halves : !t
    %later = arith.addi %i, %one : tensor<i32>
    scf.yield %later, %next : tensor<i32>, !t
  }
  return %y, %steps : !t, tensor<i32>
}
