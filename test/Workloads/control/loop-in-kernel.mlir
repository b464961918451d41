// A loop of elementwise ops runs inside one kernel, however long the data makes it.
// INPUT: %x [M, 40]
// INPUT: %steps const(STEPS)
// CASE: M=64 STEPS=0 edge
// CASE: M=64 STEPS=37
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.6
!t = tensor<?x40xf32>
func.func @main(%x: tensor<?x40xf32>, %bias: tensor<40xf32>, %steps: tensor<i32>) -> tensor<?x40xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %count = tensor.extract %steps[] : tensor<i32>
  %y = scf.for %i = %zero to %count step %one iter_args(%now = %x) -> !t : i32 {
    %rows = tensor.dim %now, %c0 : !t
    %empty = tensor.empty(%rows) : !t
    %biases = linalg.broadcast ins(%bias : tensor<40xf32>) outs(%empty : !t) dimensions = [0]
    %step = arith.sitofp %i : i32 to f32
    %all = linalg.fill ins(%step : f32) outs(%empty : !t) -> !t
    %push = arith.mulf %biases, %all : !t
    %next = linalg.sub ins(%push, %now : !t, !t) outs(%empty : !t) -> !t
    scf.yield %next : !t
  }
  return %y : !t
}
