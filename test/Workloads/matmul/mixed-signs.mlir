// Unsigned activations and signed weights.
// INPUT: %a bits
// INPUT: %b bits
// MAX-LAUNCHES: 1
// MAX-TRAFFIC: 3
// TENSOR-CORES: required
func.func @main(%a: tensor<48x160xi8>, %b: tensor<160x64xi8>, %c: tensor<48x64xi32>) -> tensor<48x64xi32> {
  %unsigned = arith.extui %a : tensor<48x160xi8> to tensor<48x160xi32>
  %y = linalg.matmul ins(%unsigned, %b : tensor<48x160xi32>, tensor<160x64xi8>)
      outs(%c : tensor<48x64xi32>) -> tensor<48x64xi32>
  return %y : tensor<48x64xi32>
}
