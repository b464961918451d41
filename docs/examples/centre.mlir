// Subtracts each row's mean from it.

!matrix = tensor<64x512xf32>
!column = tensor<64xf32>

func.func @main(%x: !matrix) -> !matrix {
  %zeros = arith.constant dense<0.0> : !column
  %sums = linalg.reduce { arith.addf } ins(%x : !matrix) outs(%zeros : !column) dimensions = [1]

  %empty = tensor.empty() : !matrix
  %spread = linalg.broadcast ins(%sums : !column) outs(%empty : !matrix) dimensions = [1]
  %count = arith.constant dense<512.0> : !matrix
  %means = arith.divf %spread, %count : !matrix
  %centred = arith.subf %x, %means : !matrix
  return %centred : !matrix
}
