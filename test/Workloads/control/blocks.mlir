// Branches between blocks, in a function on tensors and in a helper that a body calls.
// INPUT: %flips const(FLIPS)
// CASE: FLIPS=0
// CASE: FLIPS=1
// TOLERANCE: exact
// MAX-LAUNCHES: 2
!t = tensor<12x12xi32>
func.func private @twice(%x: i32) -> i32 {
  %y = arith.addi %x, %x : i32
  return %y : i32
}
func.func private @bend(%x: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %is_low = arith.cmpi slt, %x, %zero : i32
  cf.cond_br %is_low, ^low, ^high
^low:
  %y = call @twice(%x) : (i32) -> i32
  return %y : i32
^high:
  return %x : i32
}
func.func @main(%x: tensor<12x12xi32>, %flips: i1) -> tensor<12x12xi32> {
  cf.cond_br %flips, ^flip, ^end(%x : !t)
^flip:
  %flipped = linalg.transpose ins(%x : !t) outs(%x : !t) permutation = [1, 0]
  cf.br ^end(%flipped : !t)
^end(%chosen: !t):
  %y = linalg.map ins(%chosen : !t) outs(%x : !t) (%v: i32, %out: i32) {
    %bent = func.call @bend(%v) : (i32) -> i32
    linalg.yield %bent : i32
  }
  return %y : !t
}
