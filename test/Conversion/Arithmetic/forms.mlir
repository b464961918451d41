// RUN: fuse-opt %s --fuse-lower-arithmetic | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: func @no_flags_no_liberties
  //  CHECK-NEXT:   arith.mulf
  //  CHECK-NEXT:   arith.addf
  //  CHECK-NEXT:   arith.divf
  //  CHECK-NEXT:   llvm.call @__nv_expf
  func.func @no_flags_no_liberties(%x: f32, %y: f32) -> f32 {
    %product = arith.mulf %x, %y : f32
    %sum = arith.addf %product, %x : f32
    %quotient = arith.divf %sum, %y : f32
    %power = math.exp %quotient : f32
    return %power : f32
  }

  // CHECK-LABEL: func @contraction_needs_both_flags
  //  CHECK-NEXT:   llvm.intr.fma
  //  CHECK-NEXT:   arith.mulf
  //  CHECK-NEXT:   arith.addf
  func.func @contraction_needs_both_flags(%x: f32, %y: f32) -> f32 {
    %flagged = arith.mulf %x, %y fastmath<contract> : f32
    %fused = arith.addf %flagged, %x fastmath<contract> : f32
    %plain = arith.mulf %fused, %y : f32
    %sum = arith.addf %plain, %x fastmath<contract> : f32
    return %sum : f32
  }

  // CHECK-LABEL: func @flags_of_single_ops
  //       CHECK:   llvm.nvvm.lg2.approx
  //  CHECK-NEXT:   %[[QUARTER:.+]] = arith.constant 2.500000e-01
  //  CHECK-NEXT:   arith.mulf %{{.+}}, %[[QUARTER]]
  func.func @flags_of_single_ops(%x: f32) -> f32 {
    %four = arith.constant 4.0 : f32
    %log = math.log2 %x fastmath<afn> : f32
    %quarter = arith.divf %log, %four fastmath<arcp> : f32
    return %quarter : f32
  }

  // CHECK-LABEL: func @rounded_at_once_is_cheap
  //   CHECK-NOT:   llvm.call @
  //       CHECK:   return
  func.func @rounded_at_once_is_cheap(%x: f32) -> bf16 {
    %wide = math.tanh %x : f32
    %narrow = arith.truncf %wide : f32 to bf16
    return %narrow : bf16
  }

  // CHECK-LABEL: func @also_used_wide_is_accurate
  //  CHECK-NEXT:   llvm.call @__nv_tanhf
  func.func @also_used_wide_is_accurate(%x: f32) -> (bf16, f32) {
    %wide = math.tanh %x : f32
    %narrow = arith.truncf %wide : f32 to bf16
    return %narrow, %wide : bf16, f32
  }

  // CHECK-LABEL: func @pairs_stay_packed
  //  CHECK-NEXT:   llvm.intr.maxnum{{.*}} -> vector<2xf16>
  func.func @pairs_stay_packed(%x: vector<2xf16>, %y: vector<2xf16>) -> vector<2xf16> {
    %larger = arith.maxnumf %x, %y : vector<2xf16>
    return %larger : vector<2xf16>
  }

  //   CHECK-LABEL: func @functions_of_vectors_unroll
  // CHECK-COUNT-6:   llvm.call @__nv_log(
  //     CHECK-NOT:   llvm.call
  //         CHECK:   return
  func.func @functions_of_vectors_unroll(%x: vector<2x3xf64>) -> vector<2x3xf64> {
    %log = math.log %x : vector<2x3xf64>
    return %log : vector<2x3xf64>
  }
}

gpu.module @foreign [#nvvm.target] {
  // CHECK-LABEL: func @own_target_is_left_alone
  //  CHECK-NEXT:   math.sin
  func.func @own_target_is_left_alone(%x: f32) -> f32 {
    %sine = math.sin %x : f32
    return %sine : f32
  }
}
