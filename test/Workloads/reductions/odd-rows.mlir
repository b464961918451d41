// Two sibling reductions and their consumer, on rows that start at every alignment.
// TOLERANCE: exact
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 1.15
!t = tensor<19x1021xi16>
!r = tensor<19xi16>
func.func @main(%x: tensor<19x1021xi16>) -> (tensor<19x1021xi16>, tensor<19xi16>) {
  %zero = arith.constant dense<0> : !r
  %sum = linalg.reduce { arith.addi } ins(%x : !t) outs(%zero : !r) dimensions = [1]
  %most = linalg.reduce { arith.maxsi } ins(%x : !t) outs(%zero : !r) dimensions = [1]
  %spread = linalg.broadcast ins(%sum : !r) outs(%x : !t) dimensions = [1]
  %y = arith.subi %x, %spread : !t
  return %y, %most : !t, !r
}
