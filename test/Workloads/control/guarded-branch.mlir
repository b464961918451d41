// Each side would divide by zero, read out of bounds or fail its assertion in the other's case.
// INPUT: %row const(ROW)
// INPUT: %divisors range(LOW, HIGH)
// CASE: ROW=4 LOW=1 HIGH=9
// CASE: ROW=1000000 LOW=0 HIGH=1
// CASE: ROW=-1 LOW=0 HIGH=1 invalid
// TOLERANCE: exact
// MAX-LAUNCHES: 2
!row = tensor<40xi32>
func.func @main(%x: tensor<6x40xi32>, %divisors: tensor<40xi32>, %row: tensor<index>) -> (tensor<40xi32>, i32) {
  %c0 = arith.constant 0 : index
  %c6 = arith.constant 6 : index
  %i = tensor.extract %row[] : tensor<index>
  %exists = arith.cmpi ult, %i, %c6 : index
  %y, %first = scf.if %exists -> (!row, i32) {
    %picked = tensor.extract_slice %x[%i, 0] [1, 40] [1, 1] : tensor<6x40xi32> to !row
    %rest = arith.remsi %picked, %divisors : !row
    %head = tensor.extract %x[%i, %c0] : tensor<6x40xi32>
    scf.yield %rest, %head : !row, i32
  } else {
    %is_past = arith.cmpi sge, %i, %c6 : index
    cf.assert %is_past, "the row is negative"
    %none = arith.constant -1 : i32
    scf.yield %divisors, %none : !row, i32
  }
  return %y, %first : !row, i32
}
