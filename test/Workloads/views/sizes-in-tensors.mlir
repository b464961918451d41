// Sizes that pass through a list or a constant are still known to the host.
// INPUT: %x [N, 12]
// CASE: N=4
// TOLERANCE: exact
// MAX-LAUNCHES: 2
func.func @main(%x: tensor<?x12xf32>) -> (tensor<?x?xf32>, tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %shape = arith.constant dense<[6, 8]> : tensor<2xindex>
  %r = tensor.reshape %x(%shape) : (tensor<?x12xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  %negated = arith.negf %r : tensor<?x?xf32>
  %n = tensor.dim %x, %c0 : tensor<?x12xf32>
  %list = tensor.from_elements %c1, %n : tensor<2xindex>
  %rows = tensor.extract %list[%c1] : tensor<2xindex>
  %columns = tensor.extract %shape[%c1] : tensor<2xindex>
  %count = arith.muli %rows, %columns : index
  %flat = tensor.generate %count {
  ^bb0(%i: index):
    %at:2 = affine.delinearize_index %i into (%columns, %rows) : index, index
    %v = tensor.extract %x[%at#1, %at#0] : tensor<?x12xf32>
    tensor.yield %v : f32
  } : tensor<?xf32>
  return %negated, %flat : tensor<?x?xf32>, tensor<?xf32>
}
