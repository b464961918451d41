// Small kernels for tests of host code. A block covers 128 elements.

fuse.tile_kernel @add(%a: memref<?xi32>, %b: memref<?xi32>, %out: memref<?xi32>) warps 1
    attributes {fuse.in_place = array<i64: 0, 0, 1, 0>} {
  %block = gpu.block_id x
  %c128 = arith.constant 128 : index
  %at = arith.muli %block, %c128 : index
  %x = fuse.load %a[%at] : memref<?xi32> -> tensor<128xi32>
  %y = fuse.load %b[%at] : memref<?xi32> -> tensor<128xi32>
  %sum = arith.addi %x, %y : tensor<128xi32>
  fuse.store %sum, %out[%at] : tensor<128xi32>, memref<?xi32>
}

// out[i] = in[i + 1], and 7 at the end. It goes wrong if the two overlap.
fuse.tile_kernel @shift(%in: memref<?xi32>, %out: memref<?xi32>) warps 1 {
  %block = gpu.block_id x
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %seven = arith.constant 7 : i32
  %at = arith.muli %block, %c128 : index
  %next = arith.addi %at, %c1 : index
  %x = fuse.load %in[%next] fill(%seven : i32) : memref<?xi32> -> tensor<128xi32>
  fuse.store %x, %out[%at] : tensor<128xi32>, memref<?xi32>
}

// out = 3 * out + in. On a grid of one block it leaves the rest of out alone.
fuse.tile_kernel @update(%in: memref<?xi32>, %out: memref<?xi32>) warps 1 {
  %block = gpu.block_id x
  %c128 = arith.constant 128 : index
  %three = arith.constant dense<3> : tensor<128xi32>
  %at = arith.muli %block, %c128 : index
  %x = fuse.load %in[%at] : memref<?xi32> -> tensor<128xi32>
  %old = fuse.load %out[%at] : memref<?xi32> -> tensor<128xi32>
  %scaled = arith.muli %old, %three : tensor<128xi32>
  %new = arith.addi %scaled, %x : tensor<128xi32>
  fuse.store %new, %out[%at] : tensor<128xi32>, memref<?xi32>
}
