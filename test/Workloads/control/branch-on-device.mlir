// A branch whose condition is in a tensor, as StableHLO's `if` has it.
// INPUT: %flag const(FLAG)
// CASE: FLAG=0
// CASE: FLAG=1
// TOLERANCE: exact
// MAX-LAUNCHES: 1
!t = tensor<6x40xi32>
func.func @main(%x: tensor<6x40xi32>, %flag: tensor<i32>) -> tensor<6x40xi32> {
  %c0 = arith.constant 0 : i32
  %word = tensor.extract %flag[] : tensor<i32>
  %is_set = arith.cmpi ne, %word, %c0 : i32
  %y = scf.if %is_set -> !t {
    %zeros = arith.constant dense<0> : tensor<6xi32>
    %sums = linalg.reduce { arith.addi } ins(%x : !t) outs(%zeros : tensor<6xi32>) dimensions = [1]
    %all = linalg.broadcast ins(%sums : tensor<6xi32>) outs(%x : !t) dimensions = [1]
    scf.yield %all : !t
  } else {
    %squares = arith.muli %x, %x : !t
    scf.yield %squares : !t
  }
  return %y : !t
}
