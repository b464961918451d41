// The functions that test_calls.py calls.

#same = affine_map<(i) -> (i)>
#each = {indexing_maps = [#same, #same], iterator_types = ["parallel"]}

func.func @main(%x: tensor<?x4xf32>, %y: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %r = linalg.sub ins(%x, %y : tensor<?x4xf32>, tensor<?x4xf32>) outs(%x : tensor<?x4xf32>) -> tensor<?x4xf32>
  return %r : tensor<?x4xf32>
}

func.func @scalars(%a: f64, %b: f32, %c: i64, %d: i8, %e: i1) -> (f64, f32, i64, i8, i1) {
  return %a, %b, %c, %d, %e : f64, f32, i64, i8, i1
}

func.func @halves(%a: f16, %b: bf16) -> (f16, bf16) {
  return %a, %b : f16, bf16
}

func.func @same(%a: tensor<?xbf16>, %b: tensor<?xi1>, %c: tensor<i16>) -> (tensor<?xbf16>, tensor<?xi1>, tensor<i16>) {
  return %a, %b, %c : tensor<?xbf16>, tensor<?xi1>, tensor<i16>
}

func.func @square(%x: tensor<8xf32> {fuse.donate = 0}) -> tensor<8xf32> {
  %r = linalg.mul ins(%x, %x : tensor<8xf32>, tensor<8xf32>) outs(%x : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @copy(%from: memref<8xf32>, %to: memref<8xf32>) {
  memref.copy %from, %to : memref<8xf32> to memref<8xf32>
  return
}

func.func @look_up(%table: tensor<4xf32>, %at: tensor<2xi64>) -> tensor<2xf32> {
  %e = tensor.empty() : tensor<2xf32>
  %r = linalg.generic #each ins(%at : tensor<2xi64>) outs(%e : tensor<2xf32>) {
  ^bb0(%a: i64, %unused: f32):
    %c4 = arith.constant 4 : index
    %i = arith.index_cast %a : i64 to index
    %inside = arith.cmpi ult, %i, %c4 : index
    cf.assert %inside, "not in the table"
    %value = tensor.extract %table[%i] : tensor<4xf32>
    linalg.yield %value : f32
  } -> tensor<2xf32>
  return %r : tensor<2xf32>
}
