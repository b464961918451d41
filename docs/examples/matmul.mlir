// c = a * b in f16 on tensor cores, for any number of rows. A block makes 128x128
// of c, from slices of a and b that pass through a ring of three stages. No type
// has a layout.

!a = memref<?x256xf16>
!b = memref<256x384xf16>
!c = memref<?x384xf16>
!a_ring = memref<3x128x32xf16, #gpu.address_space<workgroup>>
!b_ring = memref<3x32x128xf16, #gpu.address_space<workgroup>>
!sums = tensor<128x128xf32>

fuse.tile_kernel @multiply(%a: !a, %b: !b, %c: !c) warps 4 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %stages = arith.constant 3 : index
  %steps = arith.constant 8 : index
  %depth = arith.constant 32 : index
  %side = arith.constant 128 : index
  %x = gpu.block_id x
  %y = gpu.block_id y
  %row = arith.muli %x, %side : index
  %column = arith.muli %y, %side : index
  %as = fuse.shared_alloc swizzle 64 : !a_ring
  %bs = fuse.shared_alloc swizzle 128 : !b_ring

  // Fill all stages but one.
  scf.for %step = %c0 to %c2 step %c1 {
    %k = arith.muli %step, %depth : index
    fuse.async_copy %a[%row, %k] to %as[%step, %c0, %c0] shape [128, 32] : !a to !a_ring
    fuse.async_copy %b[%k, %column] to %bs[%step, %c0, %c0] shape [32, 128] : !b to !b_ring
    fuse.async_commit
  }

  %zero = arith.constant dense<0.0> : !sums
  %sums = scf.for %step = %c0 to %steps step %c1 iter_args(%acc = %zero) -> !sums {
    fuse.async_wait keep 1

    // Refill the stage that the last trip read. Doing that before this trip's
    // reads lets one barrier serve both. Past the end, a copy reads nothing.
    %ahead = arith.addi %step, %c2 : index
    %k = arith.muli %ahead, %depth : index
    %free = arith.remui %ahead, %stages : index
    fuse.async_copy %a[%row, %k] to %as[%free, %c0, %c0] shape [128, 32] : !a to !a_ring
    fuse.async_copy %b[%k, %column] to %bs[%free, %c0, %c0] shape [32, 128] : !b to !b_ring
    fuse.async_commit

    %full = arith.remui %step, %stages : index
    %lhs = fuse.load %as[%full, %c0, %c0] : !a_ring -> tensor<128x32xf16>
    %rhs = fuse.load %bs[%full, %c0, %c0] : !b_ring -> tensor<32x128xf16>
    %next = fuse.dot %lhs, %rhs into %acc
        : tensor<128x32xf16>, tensor<32x128xf16>, !sums -> !sums
    scf.yield %next : !sums
  }
  // Now the epilogue can have the rings' bytes.
  fuse.async_wait

  %result = arith.truncf %sums : !sums to tensor<128x128xf16>
  fuse.store %result, %c[%row, %column] : tensor<128x128xf16>, !c
}

func.func @matmul(%a: tensor<?x256xf16>, %b: tensor<256x384xf16>) -> tensor<?x384xf16> {
  %c0 = arith.constant 0 : index
  %across = arith.constant 3 : index
  %side = arith.constant 128 : index
  %rows = tensor.dim %a, %c0 : tensor<?x256xf16>
  %down = arith.ceildivui %rows, %side : index
  %empty = tensor.empty(%rows) : tensor<?x384xf16>
  %c = fuse.launch @multiply grid(%down, %across)
      ins(%a, %b : tensor<?x256xf16>, tensor<256x384xf16>) outs(%empty : tensor<?x384xf16>)
  return %c : tensor<?x384xf16>
}
