// The dot products of rows of bytes, with the `dp4a` instruction, which
// multiplies and adds four pairs of bytes at once. The dialect has no op for it,
// so an inline region applies it to each thread's own registers.

// Thread t holds the 16 bytes from 16t on, and then their one partial sum.
!bytes = tensor<8x256xi8, #fuse.strided<16>>
!partials = tensor<8x16xi32, #fuse.strided<1>>

fuse.tile_kernel @dot(%a: memref<?x256xi8>, %b: memref<?x256xi8>,
                      %dots: memref<?xi32>) warps 4 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %block = gpu.block_id x
  %row = arith.muli %block, %c8 : index
  %x = fuse.load %a[%row, %c0] : memref<?x256xi8> -> tensor<8x256xi8>
  %y = fuse.load %b[%row, %c0] : memref<?x256xi8> -> tensor<8x256xi8>

  %pinned = fuse.inline(%x, %y : tensor<8x256xi8>, tensor<8x256xi8>) -> !partials {
  ^bb0(%left: !bytes, %right: !bytes):
    %left_bytes = fuse.unpack %left : !bytes to vector<16xi8>
    %right_bytes = fuse.unpack %right : !bytes to vector<16xi8>
    %left_words = vector.bitcast %left_bytes : vector<16xi8> to vector<4xi32>
    %right_words = vector.bitcast %right_bytes : vector<16xi8> to vector<4xi32>
    %zero = arith.constant 0 : i32
    %sum = scf.for %i = %c0 to %c4 step %c1 iter_args(%acc = %zero) -> i32 {
      %l = vector.extract %left_words[%i] : i32 from vector<4xi32>
      %r = vector.extract %right_words[%i] : i32 from vector<4xi32>
      %next = llvm.call_intrinsic "llvm.nvvm.idp4a.s.s"(%l, %r, %acc)
          : (i32, i32, i32) -> i32
      scf.yield %next : i32
    }
    %mine = vector.from_elements %sum : vector<1xi32>
    %all = fuse.pack %mine : vector<1xi32> to !partials
    fuse.yield %all : !partials
  }

  // A reduction needs a tiled layout. Without one in the type, it gets one.
  %partials = fuse.layout_cast %pinned : !partials to tensor<8x16xi32>
  %rows = fuse.multi_reduce <add> %partials dims [1]
      : (tensor<8x16xi32>) -> tensor<8xi32>
  fuse.store %rows, %dots[%row] : tensor<8xi32>, memref<?xi32>
}

func.func @row_dots(%a: tensor<?x256xi8>, %b: tensor<?x256xi8>) -> tensor<?xi32> {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %rows = tensor.dim %a, %c0 : tensor<?x256xi8>
  %blocks = arith.ceildivui %rows, %c8 : index
  %empty = tensor.empty(%rows) : tensor<?xi32>
  %dots = fuse.launch @dot grid(%blocks)
      ins(%a, %b : tensor<?x256xi8>, tensor<?x256xi8>)
      outs(%empty : tensor<?xi32>)
  return %dots : tensor<?xi32>
}
