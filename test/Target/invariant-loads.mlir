// RUN: rm -rf %t && fuse-opt %s --fuse-emit-binaries=save-temps=%t -o /dev/null
// RUN: FileCheck %s < %t/partly_invariant.ptx

// One invariant load says nothing of the rest of its buffer.
// CHECK-LABEL: .entry partly_invariant(
//   CHECK-DAG:   ld.global.nc.{{.}}16
//   CHECK-DAG:   ld.global.b32
module attributes {gpu.container_module} {
  gpu.module @kernels {
    llvm.func @partly_invariant(%p: !llvm.ptr<1>) attributes {gpu.kernel, nvvm.kernel} {
      %index = llvm.load %p invariant : !llvm.ptr<1> -> i16
      %element = llvm.getelementptr %p[%index] : (!llvm.ptr<1>, i16) -> !llvm.ptr<1>, f32
      %x = llvm.load %element : !llvm.ptr<1> -> f32
      %square = llvm.fmul %x, %x : f32
      llvm.store %square, %element : f32, !llvm.ptr<1>
      llvm.return
    }
  }
}
