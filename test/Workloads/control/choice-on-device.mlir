// An offset and a condition that come from tensors, as StableHLO's dynamic slices have them.
// INPUT: %start const(START)
// CASE: START=-3
// CASE: START=7
// CASE: START=40
// TOLERANCE: exact
// MAX-LAUNCHES: 1
!rows = tensor<2x16xf32>
func.func @main(%x: tensor<20x16xf32>, %other: tensor<2x16xf32>, %start: tensor<index>) -> tensor<2x16xf32> {
  %c7 = arith.constant 7 : index
  %wanted = tensor.extract %start[] : tensor<index>
  %low = affine.max affine_map<(i) -> (i, 0)>(%wanted)
  %row = affine.min affine_map<(i) -> (i, 18)>(%low)
  %rows = tensor.extract_slice %x[%row, 0] [2, 16] [1, 1] : tensor<20x16xf32> to !rows
  %skips = arith.cmpi eq, %wanted, %c7 : index
  %y = arith.select %skips, %other, %rows : !rows
  return %y : !rows
}
