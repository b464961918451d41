// One launch to a step, whichever way the branch goes.
// INPUT: %steps const(STEPS)
// INPUT: %squares const(SQUARES)
// CASE: STEPS=3 SQUARES=1 edge
// CASE: STEPS=1 SQUARES=0
// TOLERANCE: exact
// MAX-LAUNCHES: 4
!t = tensor<7x100xi32>
func.func @main(%x: tensor<7x100xi32>, %steps: index, %squares: i1) -> tensor<7x100xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %y = scf.for %i = %c0 to %steps step %c1 iter_args(%now = %x) -> !t {
    %next = scf.if %squares -> !t {
      %square = arith.muli %now, %now : !t
      %sum = arith.addi %square, %x : !t
      scf.yield %sum : !t
    } else {
      %twice = arith.addi %now, %x : !t
      scf.yield %twice : !t
    }
    scf.yield %next : !t
  }
  return %y : !t
}
