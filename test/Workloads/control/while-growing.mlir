// The host can follow a loop that asks only for sizes.
// INPUT: %x [N]
// INPUT: %wanted const(WANTED)
// CASE: N=3 WANTED=20
// CASE: N=9 WANTED=10
// TOLERANCE: exact
!t = tensor<?xi32>
func.func @main(%x: tensor<?xi32>, %wanted: index) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %y = scf.while (%now = %x) : (!t) -> !t {
    %length = tensor.dim %now, %c0 : !t
    %is_short = arith.cmpi ult, %length, %wanted : index
    scf.condition(%is_short) %now : !t
  } do {
  ^bb0(%now: !t):
    %doubled = arith.addi %now, %now : !t
    %longer = tensor.concat dim(0) %doubled, %now : (!t, !t) -> !t
    scf.yield %longer : !t
  }
  return %y : !t
}
