// The limit is stated the other way round: not (done or out of time).
// INPUT: %x uniform(0, HIGH)
// CASE: HIGH=1
// CASE: HIGH=20
// CASE: HIGH=100000
// TOLERANCE: exact
!t = tensor<300xf32>
func.func @main(%x: tensor<300xf32>) -> tensor<300xf32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %most = arith.constant 7 : i32
  %true = arith.constant true
  %enough = arith.constant 1.0 : f32
  %none = arith.constant dense<0.0> : tensor<f32>
  %last:2 = scf.while (%i = %zero, %now = %x) : (i32, !t) -> (i32, !t) {
    %largest = linalg.reduce { arith.maximumf } ins(%now : !t) outs(%none : tensor<f32>) dimensions = [0]
    %error = tensor.extract %largest[] : tensor<f32>
    %is_done = arith.cmpf olt, %error, %enough : f32
    %is_late = arith.cmpi sge, %i, %most : i32
    %stops = arith.ori %is_done, %is_late : i1
    %goes_on = arith.xori %stops, %true : i1
    scf.condition(%goes_on) %i, %now : i32, !t
  } do {
  ^bb0(%i: i32, %now: !t):
    %halves = arith.constant dense<0.5> : !t
    %next = arith.mulf %now, %halves : !t
    %later = arith.addi %i, %one : i32
    scf.yield %later, %next : i32, !t
  }
  return %last#1 : !t
}
