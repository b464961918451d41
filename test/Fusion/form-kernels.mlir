// RUN: fuse-opt %s --split-input-file --fuse-form-kernels | FileCheck %s --implicit-check-not=fuse.launch

!t = tensor<512x512xf32>
!r = tensor<512xf32>
// CHECK-LABEL: func @reduction_joins_producer_and_consumer
//       CHECK:   %[[Y:.+]] = fuse.launch
//  CHECK-NEXT:   return %[[Y]]
func.func @reduction_joins_producer_and_consumer(%x: !t, %init: !r) -> !t {
  %square = arith.mulf %x, %x : !t
  %sum = linalg.reduce { arith.addf } ins(%square : !t) outs(%init : !r) dimensions = [1]
  %sums = linalg.broadcast ins(%sum : !r) outs(%x : !t) dimensions = [1]
  %y = arith.divf %x, %sums : !t
  return %y : !t
}

// CHECK-LABEL: func @siblings_share_a_read
//       CHECK:   %{{.+}}:2 = fuse.launch
func.func @siblings_share_a_read(%x: !t, %init: !r) -> (!r, !r) {
  %sum = linalg.reduce { arith.addf } ins(%x : !t) outs(%init : !r) dimensions = [1]
  %max = linalg.reduce { arith.maximumf } ins(%x : !t) outs(%init : !r) dimensions = [1]
  return %sum, %max : !r, !r
}

//       CHECK: fuse.kernel @rows_and_columns_stay_apart_kernel1
//  CHECK-SAME:   boundary = "apart from @rows_and_columns_stay_apart_kernel0
// CHECK-LABEL: func @rows_and_columns_stay_apart
// CHECK-COUNT-2: fuse.launch
func.func @rows_and_columns_stay_apart(%x: !t, %init: !r) -> !r {
  %columns = linalg.reduce { arith.addf } ins(%x : !t) outs(%init : !r) dimensions = [0]
  %spread = linalg.broadcast ins(%columns : !r) outs(%x : !t) dimensions = [0]
  %centred = arith.subf %x, %spread : !t
  %rows = linalg.reduce { arith.maximumf } ins(%centred : !t) outs(%init : !r) dimensions = [1]
  return %rows : !r
}

//       CHECK: a matrix product would lose its tiles
// CHECK-LABEL: func @products_stay_apart
// CHECK-COUNT-2: fuse.launch
func.func @products_stay_apart(%x: !t, %w: !t, %init: !t) -> !t {
  %hidden = linalg.matmul ins(%x, %w : !t, !t) outs(%init : !t) -> !t
  %y = linalg.matmul ins(%hidden, %w : !t, !t) outs(%init : !t) -> !t
  return %y : !t
}

// CHECK-LABEL: func @loop_stays_out_of_a_larger_grid
// CHECK-COUNT-2: fuse.launch
func.func @loop_stays_out_of_a_larger_grid(%x: tensor<?xf32>, %init: tensor<f32>)
    -> (tensor<?xf32>, tensor<f32>) {
  %negated = arith.negf %x : tensor<?xf32>
  %chain = linalg.reduce ins(%negated : tensor<?xf32>) outs(%init : tensor<f32>) dimensions = [0]
    (%v: f32, %so_far: f32) {
      %next = arith.divf %v, %so_far : f32
      linalg.yield %next : f32
    }
  return %negated, %chain : tensor<?xf32>, tensor<f32>
}

// CHECK-LABEL: func @reshape_needs_no_kernel
//  CHECK-NEXT:   %[[Y:.+]] = tensor.collapse_shape
//  CHECK-NEXT:   return %[[Y]]
func.func @reshape_needs_no_kernel(%x: !t) -> tensor<262144xf32> {
  %dead = arith.mulf %x, %x : !t
  %y = tensor.collapse_shape %x [[0, 1]] : !t into tensor<262144xf32>
  return %y : tensor<262144xf32>
}

// -----

// CHECK-LABEL: func @sizes_are_checked_on_the_host
//       CHECK:   cf.assert %{{.+}}, "the sizes of 'linalg.generic' do not agree"
//       CHECK:   %[[Y:.+]] = fuse.launch
//  CHECK-NEXT:   return %[[Y]]
func.func @sizes_are_checked_on_the_host(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf16> {
  %sum = arith.addf %a, %b : tensor<?xf32>
  %y = arith.truncf %sum : tensor<?xf32> to tensor<?xf16>
  return %y : tensor<?xf16>
}

// -----

//      CHECK: arith.sitofp %{{.+}} : i32 to f32
// CHECK-NEXT: arith.truncf %{{.+}} : f32 to bf16
//      CHECK: fuse.launch
func.func @both_roundings_stay(%x: tensor<64xi32>) -> tensor<64xbf16> {
  %wide = arith.sitofp %x : tensor<64xi32> to tensor<64xf32>
  %y = arith.truncf %wide : tensor<64xf32> to tensor<64xbf16>
  return %y : tensor<64xbf16>
}
