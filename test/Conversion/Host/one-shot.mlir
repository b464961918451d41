// Another compiler may bufferize launches itself, and hand us the result. It
// has to keep away from tiles, which the filter does here.
// RUN: cat %S/Inputs/kernels.mlir %s \
// RUN:   | fuse-opt --one-shot-bufferize="allow-unknown-ops bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map dialect-filter=func,tensor,bufferization,fuse" \
// RUN:   | tee %t | FileCheck %s
// RUN: fuse-opt %t --fuse-to-cubin | FileCheck %s --check-prefix=CUBIN

// CHECK-LABEL: func @main(%{{.+}}: memref<8xi32>)
//       CHECK:   %[[R:.+]] = memref.alloc()
//       CHECK:   fuse.launch @shift {{.*}} outs(%[[R]] : memref<8xi32>)
//       CHECK:   return %[[R]]

//     CUBIN: gpu.binary
// CUBIN-NOT: memref.alloc(
//     CUBIN: gpu.launch_func async
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {
  %c1 = arith.constant 1 : index
  %e = tensor.empty() : tensor<8xi32>
  %r = fuse.launch @shift grid(%c1) ins(%x : tensor<8xi32>) outs(%e : tensor<8xi32>)
  return %r : tensor<8xi32>
}
