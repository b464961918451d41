// RUN: cat %S/Inputs/kernels.mlir %s | fuse-opt --fuse-bufferize --allow-unregistered-dialect | FileCheck %s

// The input's uses go to the output, so that no load of it is read-only.
// CHECK-LABEL: fuse.tile_kernel @add_in_place(
//  CHECK-SAME:     %{{.+}}: memref<?xi32>, %[[B:.+]]: memref<?xi32>, %[[OUT:.+]]: memref<?xi32>)
//       CHECK:   fuse.load %[[OUT]]
//       CHECK:   fuse.load %[[B]]

// CHECK-LABEL: func @argument_as_outs_is_copied(
//  CHECK-SAME:     %[[X:.+]]: memref<8xi32>, %[[Y:.+]]: memref<8xi32>) -> memref<8xi32>
//       CHECK:   %[[COPY:.+]] = memref.alloc()
//       CHECK:   memref.copy %[[Y]], %[[COPY]]
//       CHECK:   fuse.launch @update {{.*}} outs(%[[COPY]] :
func.func @argument_as_outs_is_copied(%x: tensor<8xi32>, %y: tensor<8xi32>) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %r = fuse.launch @update grid(%c1) ins(%x : tensor<8xi32>) outs(%y : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// CHECK-LABEL: func @donated_outs_is_written(
//  CHECK-SAME:     %[[X:.+]]: memref<8xi32>, %[[Y:.+]]: memref<8xi32> {fuse.donate = 0 : i64})
//   CHECK-NOT:   memref.alloc
//       CHECK:   fuse.launch @update {{.*}} outs(%[[Y]] :
func.func @donated_outs_is_written(%x: tensor<8xi32>, %y: tensor<8xi32> {fuse.donate = 0}) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %r = fuse.launch @update grid(%c1) ins(%x : tensor<8xi32>) outs(%y : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// CHECK-LABEL: func @donated_input_is_updated_in_place(
//  CHECK-SAME:     %[[X:.+]]: memref<8xi32> {fuse.donate = 0 : i64}, %[[Y:.+]]: memref<8xi32>)
//   CHECK-NOT:   memref.alloc
//       CHECK:   fuse.launch @add_in_place {{.*}} ins(%[[X]], %[[Y]] : {{.*}}) outs(%[[X]] :
func.func @donated_input_is_updated_in_place(%x: tensor<8xi32> {fuse.donate = 0}, %y: tensor<8xi32>) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %r = fuse.launch @add grid(%c1) ins(%x, %y : tensor<8xi32>, tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// Only the second launch may write the argument, which it does not read.
// CHECK-LABEL: func @donor_is_reused_once_it_is_free(
//  CHECK-SAME:     %[[X:.+]]: memref<8xi32>
//       CHECK:   %[[T:.+]] = memref.alloc()
//  CHECK-NEXT:   fuse.launch @shift {{.*}} ins(%[[X]] : {{.*}}) outs(%[[T]] :
//  CHECK-NEXT:   fuse.launch @shift {{.*}} ins(%[[T]] : {{.*}}) outs(%[[X]] :
func.func @donor_is_reused_once_it_is_free(%x: tensor<8xi32> {fuse.donate = 0}) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %t = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  %r = fuse.launch @shift grid(%c1) ins(%t : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// CHECK-LABEL: func @donor_is_kept_from_a_kernel_that_moves_data(
//       CHECK:   %[[T:.+]] = memref.alloc()
//  CHECK-NEXT:   fuse.launch @shift {{.*}} outs(%[[T]] :
func.func @donor_is_kept_from_a_kernel_that_moves_data(%x: tensor<8xi32> {fuse.donate = 0}) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %r = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// CHECK-NOT: @helper
// CHECK-NOT: @seed
ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
func.func private @helper(%x: tensor<8xi32>) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %r = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// CHECK-LABEL: func @calls_are_inlined(
//   CHECK-NOT:   call
//       CHECK:   fuse.launch @shift
func.func @calls_are_inlined(%x: tensor<8xi32>) -> tensor<8xi32> {
  %r = call @helper(%x) : (tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}

// CHECK-LABEL: func @foreign_caller_keeps_its_tensors() -> tensor<8xi32> {
//       CHECK:   %[[IN:.+]] = bufferization.to_buffer
//       CHECK:   %[[OUT:.+]] = call @calls_are_inlined(%[[IN]])
//       CHECK:   bufferization.to_tensor %[[OUT]]
func.func @foreign_caller_keeps_its_tensors() -> tensor<8xi32> {
  %x = "other.source"() : () -> tensor<8xi32>
  %r = call @calls_are_inlined(%x) : (tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32>
}
