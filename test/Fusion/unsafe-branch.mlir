// RUN: not fuse-opt %s --fuse-to-cubin 2>&1 | FileCheck %s
// A remainder could divide by zero, so this branch must not run unasked.
// CHECK: note: host code cannot read device memory

func.func @main(%x: tensor<8xi32>, %flag: tensor<i1>) -> tensor<8xi32> {
  %is_set = tensor.extract %flag[] : tensor<i1>
  %y = scf.if %is_set -> tensor<8xi32> {
    %rest = arith.remsi %x, %x : tensor<8xi32>
    scf.yield %rest : tensor<8xi32>
  } else {
    scf.yield %x : tensor<8xi32>
  }
  return %y : tensor<8xi32>
}
