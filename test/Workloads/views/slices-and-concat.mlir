// The halves of each row change places, between two reshapes.
// INPUT: %x [M, 128]
// CASE: M=37
// CASE: M=0 edge
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.05
!half = tensor<?x2x32xf16>
func.func @main(%x: tensor<?x128xf16>) -> tensor<?xf16> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x128xf16>
  %e = tensor.expand_shape %x [[0], [1, 2]] output_shape [%m, 2, 64] : tensor<?x128xf16> into tensor<?x2x64xf16>
  %low = tensor.extract_slice %e[0, 0, 0] [%m, 2, 32] [1, 1, 1] : tensor<?x2x64xf16> to !half
  %high = tensor.extract_slice %e[0, 0, 32] [%m, 2, 32] [1, 1, 1] : tensor<?x2x64xf16> to !half
  %negated = arith.negf %high : !half
  %c = tensor.concat dim(2) %negated, %low : (!half, !half) -> tensor<?x2x64xf16>
  %y = tensor.collapse_shape %c [[0, 1, 2]] : tensor<?x2x64xf16> into tensor<?xf16>
  return %y : tensor<?xf16>
}
