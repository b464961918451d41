// A switch on data, over tensors of any size.
// INPUT: %x [M, 24]
// INPUT: %mode const(MODE)
// CASE: M=5 MODE=0
// CASE: M=9 MODE=3
// CASE: M=2 MODE=4
// MAX-LAUNCHES: 1
!t = tensor<?x24xf32>
func.func @main(%x: tensor<?x24xf32>, %mode: tensor<i32>) -> tensor<?x24xf32> {
  %word = tensor.extract %mode[] : tensor<i32>
  %case = index.casts %word : i32 to index
  %y = scf.index_switch %case -> !t
  case 0 {
    %negated = arith.negf %x : !t
    scf.yield %negated : !t
  }
  case 3 {
    %shares = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
    scf.yield %shares : !t
  }
  default {
    scf.yield %x : !t
  }
  return %y : !t
}
