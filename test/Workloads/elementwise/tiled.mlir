// Operands in different orders are each read along their grain.
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.05
func.func @main(%x: tensor<3x80x112xi16>, %y: tensor<112x3x80xi16>) -> tensor<112x3x80xi16> {
  %t = linalg.transpose ins(%x : tensor<3x80x112xi16>) outs(%y : tensor<112x3x80xi16>) permutation = [2, 0, 1]
  %z = arith.subi %t, %y : tensor<112x3x80xi16>
  return %z : tensor<112x3x80xi16>
}
