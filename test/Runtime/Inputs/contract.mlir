// The functions that test_calling_contract.py calls.

#same = affine_map<(i, j) -> (i, j)>
#swapped = affine_map<(i, j) -> (j, i)>
#column = affine_map<(i, j) -> (j)>
!matrix = tensor<?x?xf32>

// y + 2 * x, with the argument y as `outs`.
func.func @accumulate(%x: !matrix, %y: !matrix) -> !matrix {
  %r = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : !matrix) outs(%y : !matrix) {
  ^bb0(%a: f32, %b: f32):
    %twice = arith.addf %a, %a : f32
    %sum = arith.addf %b, %twice : f32
    linalg.yield %sum : f32
  } -> !matrix
  return %r : !matrix
}

// x + transpose(x), which no kernel can compute in place.
func.func @symmetrise(%x: tensor<96x96xf32> {fuse.donate = 0}) -> tensor<96x96xf32> {
  %e = tensor.empty() : tensor<96x96xf32>
  %r = linalg.generic {indexing_maps = [#same, #swapped, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %x : tensor<96x96xf32>, tensor<96x96xf32>) outs(%e : tensor<96x96xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<96x96xf32>
  return %r : tensor<96x96xf32>
}

// x[::-1, ::-1] + x[0, :]
func.func @reverse(%x: tensor<96x96xf32> {fuse.donate = 0}) -> tensor<96x96xf32> {
  %c0 = arith.constant 0 : index
  %c95 = arith.constant 95 : index
  %e = tensor.empty() : tensor<96x96xf32>
  %r = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]}
      outs(%e : tensor<96x96xf32>) {
  ^bb0(%unused: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %p = arith.subi %c95, %i : index
    %q = arith.subi %c95, %j : index
    %a = tensor.extract %x[%p, %q] : tensor<96x96xf32>
    %b = tensor.extract %x[%c0, %j] : tensor<96x96xf32>
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<96x96xf32>
  return %r : tensor<96x96xf32>
}

func.func @row_sums(%x: !matrix) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %rows = tensor.dim %x, %c0 : !matrix
  %e = tensor.empty(%rows) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%e : tensor<?xf32>) -> tensor<?xf32>
  %r = linalg.reduce { arith.addf } ins(%x : !matrix) outs(%zeros : tensor<?xf32>) dimensions = [1]
  return %r : tensor<?xf32>
}

func.func @total(%x: tensor<?xf32>) -> f32 {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%x : tensor<?xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  %r = tensor.extract %sum[] : tensor<f32>
  return %r : f32
}

// The transpose of each matrix of a batch, and the sums of its columns.
func.func @batched(%x: tensor<?x2x3xi32>) -> (tensor<?x3x2xi32>, tensor<?x3xi32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %n = tensor.dim %x, %c0 : tensor<?x2x3xi32>
  %e = tensor.empty(%n) : tensor<?x3x2xi32>
  %t = linalg.transpose ins(%x : tensor<?x2x3xi32>) outs(%e : tensor<?x3x2xi32>) permutation = [0, 2, 1]
  %f = tensor.empty(%n) : tensor<?x3xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%f : tensor<?x3xi32>) -> tensor<?x3xi32>
  %s = linalg.reduce { arith.addi } ins(%x : tensor<?x2x3xi32>) outs(%zeros : tensor<?x3xi32>) dimensions = [1]
  return %t, %s : tensor<?x3x2xi32>, tensor<?x3xi32>
}

// Has all that a run can enqueue: kernels with an intermediate between them, a constant, an
// assertion on the device, a copy, and a scalar of the host.
func.func @model(%x: tensor<?x4xi32>) -> (tensor<?x4xi32>, tensor<?x4xi32>, index) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %weights = arith.constant dense<[2, 3, 5, 7]> : tensor<4xi32>
  %n = tensor.dim %x, %c0 : tensor<?x4xi32>
  %e = tensor.empty() : tensor<4xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%e : tensor<4xi32>) -> tensor<4xi32>
  %sums = linalg.reduce { arith.addi } ins(%x : tensor<?x4xi32>) outs(%zeros : tensor<4xi32>) dimensions = [0]
  %f = tensor.empty(%n) : tensor<?x4xi32>
  %r = linalg.generic {indexing_maps = [#same, #column, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %weights : tensor<?x4xi32>, tensor<4xi32>) outs(%f : tensor<?x4xi32>) {
  ^bb0(%a: i32, %w: i32, %unused: i32):
    %c4 = arith.constant 4 : index
    %at = arith.index_cast %a : i32 to index
    %inside = arith.cmpi ult, %at, %c4 : index
    cf.assert %inside, "not a column"
    %sum = tensor.extract %sums[%at] : tensor<4xi32>
    %product = arith.muli %sum, %w : i32
    linalg.yield %product : i32
  } -> tensor<?x4xi32>
  return %r, %x, %n : tensor<?x4xi32>, tensor<?x4xi32>, index
}

// Appends to a cache, and sums all that is in it.
func.func @append(%cache: tensor<512x64xf32> {fuse.donate = 0}, %new: tensor<1x64xf32>, %at: index)
    -> (tensor<512x64xf32>, tensor<512xf32>) {
  %updated = tensor.insert_slice %new into %cache[%at, 0] [1, 64] [1, 1] : tensor<1x64xf32> into tensor<512x64xf32>
  %zeros = arith.constant dense<0.0> : tensor<512xf32>
  %sums = linalg.reduce { arith.addf } ins(%updated : tensor<512x64xf32>) outs(%zeros : tensor<512xf32>) dimensions = [1]
  return %updated, %sums : tensor<512x64xf32>, tensor<512xf32>
}

// A step of gradient descent with momentum.
func.func @step(%p: !matrix {fuse.donate = 0}, %m: !matrix {fuse.donate = 1}, %g: !matrix) -> (!matrix, !matrix) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f32
  %rows = tensor.dim %p, %c0 : !matrix
  %columns = tensor.dim %p, %c1 : !matrix
  %e = tensor.empty(%rows, %columns) : !matrix
  %m2 = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%m, %g : !matrix, !matrix) outs(%e : !matrix) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %decayed = arith.mulf %a, %half : f32
    %sum = arith.addf %decayed, %b : f32
    linalg.yield %sum : f32
  } -> !matrix
  %p2 = linalg.sub ins(%p, %m2 : !matrix, !matrix) outs(%e : !matrix) -> !matrix
  return %p2, %m2 : !matrix, !matrix
}
