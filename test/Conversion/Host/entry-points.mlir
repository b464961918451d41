// RUN: cat %S/Inputs/kernels.mlir %s \
// RUN:   | fuse-opt --fuse-bufferize --fuse-create-entry-points=wrappers=false --allow-unregistered-dialect \
// RUN:   | FileCheck %s --implicit-check-not='memref.alloc(' --implicit-check-not=gpu.memcpy

// Three intermediates of 400 bytes take two slots of 512.
// CHECK-LABEL: func @chain.shape() -> (i32, index)
//       CHECK:   %[[BYTES:.+]] = arith.constant 1024 : index
//       CHECK:   return %{{.+}}, %[[BYTES]]
// CHECK-LABEL: func @chain.core(
//  CHECK-SAME:     %{{.+}}: memref<100xi32>, %[[RESULT:.+]]: memref<100xi32>,
//  CHECK-SAME:     %[[WORKSPACE:.+]]: memref<?xi8>, %{{.+}}: !gpu.async.token) -> i32
//       CHECK:   memref.view %[[WORKSPACE]][%c0]
//       CHECK:   memref.view %[[WORKSPACE]][%c512]
//       CHECK:   memref.view %[[WORKSPACE]][%c0_{{.+}}]
//       CHECK:   outs(%[[RESULT]] :
func.func @chain(%x: tensor<100xi32>) -> tensor<100xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<100xi32>
  %a = fuse.launch @shift grid(%c1) ins(%x : tensor<100xi32>) outs(%e : tensor<100xi32>)
  %b = fuse.launch @shift grid(%c1) ins(%a : tensor<100xi32>) outs(%e : tensor<100xi32>)
  %c = fuse.launch @shift grid(%c1) ins(%b : tensor<100xi32>) outs(%e : tensor<100xi32>)
  %d = fuse.launch @shift grid(%c1) ins(%c : tensor<100xi32>) outs(%e : tensor<100xi32>)
  return %d : tensor<100xi32>
}

// CHECK-LABEL: func @through_branch_and_reshape.core(
//  CHECK-SAME:     %{{.+}}: memref<?xi32>, %{{.+}}: i1, %{{.+}}: index, %[[RESULT:.+]]: memref<?x?xi32>,
//   CHECK-NOT:   memref.view
//       CHECK:   scf.if
//       CHECK:     %[[THEN:.+]] = memref.reinterpret_cast %[[RESULT]]
//       CHECK:     outs(%[[THEN]] :
//       CHECK:     %[[ELSE:.+]] = memref.reinterpret_cast %[[RESULT]]
//       CHECK:     outs(%[[ELSE]] :
func.func @through_branch_and_reshape(%x: tensor<?xi32>, %p: i1, %rows: index) -> tensor<?x?xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %r = scf.if %p -> tensor<?xi32> {
    %e = tensor.empty(%n) : tensor<?xi32>
    %y = fuse.launch @shift grid(%c1) ins(%x : tensor<?xi32>) outs(%e : tensor<?xi32>)
    scf.yield %y : tensor<?xi32>
  } else {
    %e = tensor.empty(%n) : tensor<?xi32>
    %y = fuse.launch @add grid(%c1) ins(%x, %x : tensor<?xi32>, tensor<?xi32>) outs(%e : tensor<?xi32>)
    scf.yield %y : tensor<?xi32>
  }
  %wide = tensor.expand_shape %r [[0, 1]] output_shape [%rows, 4] : tensor<?xi32> into tensor<?x4xi32>
  %any = tensor.cast %wide : tensor<?x4xi32> to tensor<?x?xi32>
  return %any : tensor<?x?xi32>
}

// CHECK-LABEL: func @loop_alternates.core(
//       CHECK:   scf.for {{.*}} iter_args(%[[OLD:[^ ]+]] = %{{[^,]+}}, %[[IS_ODD:.+]] = %false)
//       CHECK:     %[[NEW:.+]] = arith.select %[[IS_ODD]]
//  CHECK-NEXT:     ins(%[[OLD]] : {{.*}}) outs(%[[NEW]] :
//  CHECK-NEXT:     %[[NEXT:.+]] = arith.xori %[[IS_ODD]], %true
//  CHECK-NEXT:     scf.yield %[[NEW]], %[[NEXT]]
func.func @loop_alternates(%x: tensor<8xi32>, %trips: index) -> tensor<8xi32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %first = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  %last = scf.for %i = %c0 to %trips step %c1 iter_args(%old = %first) -> tensor<8xi32> {
    %new = fuse.launch @shift grid(%c1) ins(%old : tensor<8xi32>) outs(%e : tensor<8xi32>)
    scf.yield %new : tensor<8xi32>
  }
  %r = fuse.launch @shift grid(%c1) ins(%last : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}

// The assertion cannot move to the shape function, and still is a status.
// CHECK-LABEL: func @foreign.core(
//  CHECK-SAME:     %[[STREAM:[^ ]+]]: !gpu.async.token
//  CHECK-SAME:     assertions = ["{{.*}}: not ready"]
//       CHECK:   fuse.launch @shift
//  CHECK-NEXT:   call @fuseSynchronize(%[[STREAM]])
//       CHECK:   %[[INSPECTED:.+]]:2 = "other.inspect"
//       CHECK:   cf.cond_br %[[INSPECTED]]#1
//       CHECK:   fuse.launch @shift
func.func @foreign(%x: tensor<8xi32>) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %a = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  %b, %ok = "other.inspect"(%a) : (tensor<8xi32>) -> (tensor<8xi32>, i1)
  cf.assert %ok, "not ready"
  %r = fuse.launch @shift grid(%c1) ins(%b : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}
