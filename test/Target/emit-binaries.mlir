// RUN: rm -rf %t && fuse-opt %s --fuse-emit-binaries="chip=sm_90a save-temps=%t" | FileCheck %s
// RUN: FileCheck %s --check-prefix=PTX < %t/k_0_odd_name.ptx
// RUN: not fuse-opt %s --fuse-emit-binaries=chip=sm_75 2>&1 | FileCheck %s --check-prefix=CHIP

// Both of our modules go into one binary.
//      CHECK: gpu.binary @first
// CHECK-SAME:   chip = "sm_90a"
// CHECK-SAME:   registers = {{[1-9][0-9]*}}{{.*}}source_name = "_0 odd.name"
// CHECK-SAME:   "FUSEMOD\00
//  CHECK-NOT: gpu.binary
//      CHECK: gpu.module @foreign
//      CHECK: gpu.launch_func @first::@k_0_odd_name
//      CHECK: gpu.launch_func @first::@contracted

//      PTX: .target sm_90a
//  PTX-NOT: .extern
//      PTX: .entry k_0_odd_name(
//      PTX:   sqrt.rn.f32
//      PTX:   mul.rn.f32
//      PTX:   add.rn.f32
//      PTX: .entry contracted(
//      PTX:   fma.rn.f32

// CHIP: error: unknown chip 'sm_75'
// CHIP: note: the known chips are sm_80,

module attributes {gpu.container_module} {
  gpu.module @first {
    llvm.func @__nv_sqrtf(f32) -> f32
    llvm.func @"_0 odd.name"(%p: !llvm.ptr) attributes {gpu.kernel, nvvm.kernel} {
      %x = llvm.load %p : !llvm.ptr -> f32
      %root = llvm.call @__nv_sqrtf(%x) : (f32) -> f32
      %product = llvm.fmul %root, %x : f32
      %sum = llvm.fadd %product, %x : f32
      llvm.store %sum, %p : f32, !llvm.ptr
      llvm.return
    }
  }
  gpu.module @second {
    llvm.func @contracted(%p: !llvm.ptr) attributes {gpu.kernel, nvvm.kernel} {
      %x = llvm.load %p : !llvm.ptr -> f32
      %product = llvm.fmul %x, %x {fastmathFlags = #llvm.fastmath<contract>} : f32
      %sum = llvm.fadd %product, %x {fastmathFlags = #llvm.fastmath<contract>} : f32
      llvm.store %sum, %p : f32, !llvm.ptr
      llvm.return
    }
  }
  gpu.module @foreign {
    gpu.func @untouched() kernel {
      gpu.return
    }
  }
  func.func @main(%p: !llvm.ptr, %n: index) {
    gpu.launch_func @first::@"_0 odd.name" blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%p : !llvm.ptr)
    gpu.launch_func @second::@contracted blocks in (%n, %n, %n) threads in (%n, %n, %n) args(%p : !llvm.ptr)
    return
  }
}
