// What belongs to the embedding compiler stays, and the linalg round it is fused.
// RUN: fuse-opt %s --allow-unregistered-dialect --fuse-to-cubin | FileCheck %s

// CHECK: "other.global"() {value = 3 : i32}
"other.global"() {value = 3 : i32} : () -> ()

// CHECK-LABEL: func @foreign(%arg0: tensor<4xf32>) -> tensor<4xf32> {
//  CHECK-NEXT:   tosa.abs %arg0
//  CHECK-NEXT:   return
func.func @foreign(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: func.func {{.*}}@round_an_unknown_op.core
//       CHECK:   gpu.launch_func
//   CHECK-NOT:   gpu.launch_func
//       CHECK:   call @fuseSynchronize
//       CHECK:   "other.sort"
//       CHECK:   gpu.launch_func
//   CHECK-NOT:   gpu.launch_func
//       CHECK:   return
!t = tensor<64xf32>
func.func @round_an_unknown_op(%x: !t) -> !t {
  %e = tensor.empty() : !t
  %a = linalg.exp ins(%x : !t) outs(%e : !t) -> !t
  %b = linalg.add ins(%a, %x : !t, !t) outs(%e : !t) -> !t
  %c = "other.sort"(%b) : (!t) -> !t
  %d = linalg.mul ins(%c, %a : !t, !t) outs(%e : !t) -> !t
  %r = linalg.abs ins(%d : !t) outs(%e : !t) -> !t
  return %r : !t
}
