// What the pipeline leaves is upstream IR: stock tools lower it and run it.
// RUN: cat %S/../Conversion/Host/Inputs/kernels.mlir %s | fuse-opt --fuse-to-cubin=chip=sm_90a \
// RUN:   | mlir-opt --canonicalize --expand-strided-metadata --lower-affine --convert-scf-to-cf --gpu-to-llvm \
// RUN:       --reconcile-unrealized-casts \
// RUN:   | env FUSE_DEVICE=sim FUSE_SIM_CHECK=1 mlir-runner --entry-point-result=void \
// RUN:       --shared-libs=%runtime --shared-libs=%runner_utils 2> %t | FileCheck %s
// RUN: FileCheck %s --check-prefix=FAILURE < %t

func.func @model(%x: tensor<?xi32>) -> (tensor<?xi32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %weights = arith.constant dense<[10, 20, 30]> : tensor<3xi32>
  %n = tensor.dim %x, %c0 : tensor<?xi32>
  %isLong = arith.cmpi ugt, %n, %c1 : index
  // FAILURE: one element is too few
  cf.assert %isLong, "one element is too few"
  %e = tensor.empty(%n) : tensor<?xi32>
  %t = fuse.launch @shift grid(%c1) ins(%x : tensor<?xi32>) outs(%e : tensor<?xi32>)
  %r = fuse.launch @add grid(%c1) ins(%t, %weights : tensor<?xi32>, tensor<3xi32>) outs(%e : tensor<?xi32>)
  return %r, %n : tensor<?xi32>, index
}

memref.global "private" constant @input : memref<3xi32> = dense<[1, 2, 3]>
func.func private @fuseTakeStatus() -> i32

func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %input = memref.get_global @input : memref<3xi32>
  %upload = gpu.wait async
  %x, %allocated = gpu.alloc async [%upload] (%c3) : memref<?xi32>
  %copied = gpu.memcpy async [%allocated] %x, %input : memref<?xi32>, memref<3xi32>
  gpu.wait [%copied]

  %argument = bufferization.to_tensor %x restrict : memref<?xi32> to tensor<?xi32>
  %result, %n = call @model(%argument) : (tensor<?xi32>) -> (tensor<?xi32>, index)
  %y = bufferization.to_buffer %result : tensor<?xi32> to memref<?xi32>
  %output = memref.alloca() : memref<3xi32>
  %download = gpu.wait async
  %done = gpu.memcpy async [%download] %output, %y : memref<3xi32>, memref<?xi32>
  gpu.wait [%done]
  // CHECK: 3
  vector.print %n : index
  %c0 = arith.constant 0 : index
  // CHECK-NEXT: 12
  // CHECK-NEXT: 23
  // CHECK-NEXT: 37
  scf.for %i = %c0 to %c3 step %c1 {
    %element = memref.load %output[%i] : memref<3xi32>
    vector.print %element : i32
  }

  // A failed assertion is kept for the caller, and does not abort.
  %short = memref.reinterpret_cast %x to offset: [0], sizes: [%c1], strides: [1] : memref<?xi32> to memref<?xi32>
  %bad = bufferization.to_tensor %short restrict : memref<?xi32> to tensor<?xi32>
  %unused:2 = call @model(%bad) : (tensor<?xi32>) -> (tensor<?xi32>, index)
  %status = call @fuseTakeStatus() : () -> i32
  // CHECK-NEXT: 2
  vector.print %status : i32
  return
}
