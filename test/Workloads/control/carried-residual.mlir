// As in a conjugate gradient: the condition tests a carried 0-d tensor that the body uses too.
// INPUT: %x uniform(1, HIGH)
// INPUT: %first uniform(2, 3)
// CASE: HIGH=2
// CASE: HIGH=1000
!t = tensor<40xf32>
!s = tensor<f32>
func.func @main(%x: tensor<40xf32>, %first: tensor<f32>) -> (tensor<40xf32>, tensor<f32>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %most = arith.constant 6 : i32
  %enough = arith.constant 1.5 : f32
  %none = arith.constant dense<0.0> : !s
  %last:3 = scf.while (%i = %zero, %v = %x, %norm = %first) : (i32, !t, !s) -> (i32, !t, !s) {
    %has_time = arith.cmpi slt, %i, %most : i32
    %error = tensor.extract %norm[] : !s
    %is_far = arith.cmpf ogt, %error, %enough : f32
    %goes_on = arith.andi %is_far, %has_time : i1
    scf.condition(%goes_on) %i, %v, %norm : i32, !t, !s
  } do {
  ^bb0(%i: i32, %v: !t, %norm: !s):
    %norms = linalg.broadcast ins(%norm : !s) outs(%v : !t) dimensions = [0]
    %scaled = arith.divf %v, %norms : !t
    %largest = linalg.reduce { arith.maximumf } ins(%scaled : !t) outs(%none : !s) dimensions = [0]
    %later = arith.addi %i, %one : i32
    scf.yield %later, %scaled, %largest : i32, !t, !s
  }
  return %last#1, %last#2 : !t, !s
}
