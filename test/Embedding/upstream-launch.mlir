// A program that never meets our compiler runs on our runtime and simulator.
// RUN: mlir-opt %s --gpu-lower-to-nvvm-pipeline='cubin-chip=sm_80 cubin-features=+ptx80 cubin-format=isa' \
// RUN:   | env FUSE_DEVICE=sim FUSE_SIM_CHECK=1 mlir-runner --entry-point-result=void \
// RUN:       --shared-libs=%runtime --shared-libs=%runner_utils | FileCheck %s

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %start = gpu.wait async
  %device, %allocated = gpu.alloc async [%start] () : memref<4xindex>
  gpu.wait [%allocated]
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%nx = %c4, %ny = %c1, %nz = %c1) {
    %square = arith.muli %tx, %tx : index
    memref.store %square, %device[%tx] : memref<4xindex>
    gpu.terminator
  }
  %host = memref.alloca() : memref<4xindex>
  %download = gpu.wait async
  %done = gpu.memcpy async [%download] %host, %device : memref<4xindex>, memref<4xindex>
  gpu.wait [%done]
  // CHECK: 0
  // CHECK-NEXT: 1
  // CHECK-NEXT: 4
  // CHECK-NEXT: 9
  scf.for %i = %c0 to %c4 step %c1 {
    %square = memref.load %host[%i] : memref<4xindex>
    vector.print %square : index
  }
  return
}
