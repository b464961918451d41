//===- LayoutAttrs.td - The three spellings of a layout ----*- tablegen -*-===//
//
// A spelling is a tile's encoding. Together with the shape and the scope's
// warps it gives a canonical Layout, the only form to compute with.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_LAYOUTATTRS_TD
#define FUSE_DIALECT_LAYOUTATTRS_TD

include "fuse-mlir/Dialect/FuseDialect.td"
include "mlir/IR/TensorEncoding.td"

class Fuse_LayoutAttr<string name, string attrMnemonic>
    : Fuse_Attr<name, attrMnemonic,
                [DeclareAttrInterfaceMethods<VerifiableTensorEncoding>]>;

def Fuse_TiledLayoutAttr : Fuse_LayoutAttr<"TiledLayout", "tiled"> {
  let summary = "Lanes and warps over nested tiles";
  let description = [{
    A tile of rank r splits each of the last r dimensions into a quotient and
    the tile's size, and orders them as r quotients followed by r sizes. Every
    division must be exact. The other fields name dimensions of the final shape
    by their position from its end.

    `warp_dims` and `lane_dims` are the digits of the warp's and the lane's
    number, most significant first. Threads that differ only in a digit
    `replicated n` hold the same elements. The remaining dimensions number a
    thread's slots row-major, except that `vector_dim` (a position, or a list
    of them) comes last.

    ```mlir
    // Each of 4 warps has a row, and each lane runs of 4 elements.
    tensor<4x512xf32, #fuse.tiled<tiles = [[4, 128], [4]], warp_dims = [-3],
                                  lane_dims = [-2], vector_dim = -1>>
    ```

    The hardware's layouts have names: `wgmma` and its variants, and
    `mma_acc_MxN`, `mma_lhs_Bbit_MxN` and `mma_rhs_Bbit_MxN` for an M by N grid
    of warps and elements of B bits.

    ```mlir
    tensor<64x24xf32, #fuse.tiled<wgmma>>
    ```
  }];
  let parameters = (ins
    AttrParameter<"::mlir::fuse::Tiling", "the tiles and the digits",
                  "const ::mlir::fuse::Tiling &">:$tiling);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

// Not StridedLayoutAttr: the builtin dialect has one of those, for memrefs.
def Fuse_StridedTileLayoutAttr
    : Fuse_LayoutAttr<"StridedTileLayout", "strided"> {
  let summary = "Row-major runs, dealt out to the threads in turn";
  let description = [{
    With T threads, run r of thread t starts at element
    `(T * r + t) * runLength`. The elements must make whole rounds.

    ```mlir
    tensor<64x24xf32, #fuse.strided<4>>
    ```
  }];
  let parameters = (ins AttrParameter<"int64_t", "in elements">:$runLength);
  let assemblyFormat = "`<` $runLength `>`";
  let genVerifyDecl = 1;
}

def Fuse_SplatLayoutAttr : Fuse_LayoutAttr<"SplatLayout", "splat"> {
  let summary = "One value for all elements, known to every thread";
  let description = [{
    The tile takes one register, and a cast to any other layout costs nothing.
    A load cannot produce it.

    ```mlir
    tensor<64x24xf32, #fuse.splat>
    ```
  }];
}

#endif // FUSE_DIALECT_LAYOUTATTRS_TD
