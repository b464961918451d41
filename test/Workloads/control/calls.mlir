// Calls on tensors and calls in a body both vanish into one kernel.
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.05
!t = tensor<2048xf64>
func.func private @halve(%x: f64) -> f64 {
  %half = arith.constant 0.5 : f64
  %y = arith.mulf %x, %half : f64
  return %y : f64
}
func.func private @mean(%a: !t, %b: !t) -> !t {
  %sum = arith.addf %a, %b : !t
  %y = linalg.map ins(%sum : !t) outs(%a : !t) (%v: f64, %out: f64) {
    %h = func.call @halve(%v) : (f64) -> f64
    linalg.yield %h : f64
  }
  return %y : !t
}
func.func @main(%a: tensor<2048xf64>, %b: tensor<2048xf64>) -> tensor<2048xf64> {
  %middle = call @mean(%a, %b) : (!t, !t) -> !t
  %quarter = call @mean(%a, %middle) : (!t, !t) -> !t
  return %quarter : !t
}
