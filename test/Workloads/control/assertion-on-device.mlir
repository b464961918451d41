// An assertion on data, outside any body, keeps what follows it within bounds.
// INPUT: %place const(PLACE)
// CASE: PLACE=7
// CASE: PLACE=100000 invalid
// TOLERANCE: exact
// MAX-LAUNCHES: 1
!cache = tensor<8x32xf16>
func.func @main(%cache: tensor<8x32xf16> {fuse.donate = 0}, %new: tensor<32xf16>, %place: tensor<i64>)
    -> tensor<8x32xf16> {
  %c8 = arith.constant 8 : index
  %word = tensor.extract %place[] : tensor<i64>
  %row = arith.index_cast %word : i64 to index
  %fits = arith.cmpi ult, %row, %c8 : index
  cf.assert %fits, "the cache is full"
  %y = tensor.insert_slice %new into %cache[%row, 0] [1, 32] [1, 1] : tensor<32xf16> into !cache
  return %y : !cache
}
