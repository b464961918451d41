// RUN: fuse-opt %s --fuse-infer-layouts=max-table-size=1 2>&1 | FileCheck %s
// RUN: fuse-opt %s --fuse-infer-layouts 2>&1 | FileCheck %s --check-prefix=EXACT

// CHECK: remark: too many layouts depend on each other here to solve exactly, so {{[0-9]+}} were chosen greedily
// CHECK: note: the result costs {{[0-9]+}}, and the best at least {{[0-9]+}}
// CHECK: fuse.tile_kernel
// EXACT-NOT: remark:

!rows = memref<64x64xf32>
!free = tensor<64x64xf32>

fuse.tile_kernel @symmetrise(%x: !rows, %i: index) warps 4 {
  %a = fuse.load %x[%i, %i] : !rows -> !free
  %b = math.exp %a : !free
  %c = fuse.transpose %b [1, 0] : !free to !free
  %d = arith.addf %a, %c : !free
  %e = arith.addf %b, %d : !free
  fuse.store %e, %x[%i, %i] : !free, !rows
}
