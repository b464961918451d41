// RUN: fuse-opt %s --fuse-merge-kernels --split-input-file --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s

// CHECK-LABEL: fuse.tile_kernel @first(
//  CHECK-SAME:     fuse.report = {boundary = "one\0Atwo", group = "a", schedule = "flat"}
//       CHECK:   } loc(fused["model.py":1:1, "model.py":2:1])
fuse.tile_kernel @first(%a: memref<i32>, %b: memref<i32>) warps 1
    attributes {fuse.report = {group = "a", schedule = "flat", boundary = "one"}} {
  %x = memref.load %a[] : memref<i32>
  memref.store %x, %b[] : memref<i32>
} loc("model.py":1:1)

// CHECK-NOT: @second
fuse.tile_kernel @second(%a: memref<i32>, %b: memref<i32>) warps 1
    attributes {fuse.report = {group = "b", schedule = "flat", boundary = "two"}} {
  %x = memref.load %a[] : memref<i32>
  memref.store %x, %b[] : memref<i32>
} loc("model.py":2:1)

// CHECK: fuse.tile_kernel @other_operand(
fuse.tile_kernel @other_operand(%a: memref<i32>, %b: memref<i32>) warps 1 {
  %x = memref.load %b[] : memref<i32>
  memref.store %x, %a[] : memref<i32>
}

// CHECK: fuse.tile_kernel @other_warps(
fuse.tile_kernel @other_warps(%a: memref<i32>, %b: memref<i32>) warps 2 {
  %x = memref.load %a[] : memref<i32>
  memref.store %x, %b[] : memref<i32>
}

// CHECK: fuse.tile_kernel @never_launched(
fuse.tile_kernel @never_launched(%a: memref<i32>, %b: memref<i32>) warps 1 {
  %x = memref.load %a[] : memref<i32>
  memref.store %x, %b[] : memref<i32>
}

// CHECK-LABEL: func @main
//  CHECK-NEXT:   fuse.launch @first
//  CHECK-NEXT:   fuse.launch @first
//  CHECK-NEXT:   fuse.launch @other_operand
//  CHECK-NEXT:   fuse.launch @other_warps
func.func @main(%n: index, %a: memref<i32>, %b: memref<i32>) {
  fuse.launch @first grid(%n) ins(%a : memref<i32>) outs(%b : memref<i32>)
  fuse.launch @second grid(%n) ins(%a : memref<i32>) outs(%b : memref<i32>)
  fuse.launch @other_operand grid(%n) outs(%a, %b : memref<i32>, memref<i32>)
  fuse.launch @other_warps grid(%n) ins(%a : memref<i32>) outs(%b : memref<i32>)
  return
}
