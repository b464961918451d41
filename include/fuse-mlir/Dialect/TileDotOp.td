//===- TileDotOp.td - The product of two tiles -------------*- tablegen -*-===//

#ifndef FUSE_DIALECT_TILEDOTOP_TD
#define FUSE_DIALECT_TILEDOTOP_TD

include "fuse-mlir/Dialect/TileTypes.td"

def Fuse_DotOp : Fuse_Op<"dot", [Pure]> {
  let summary = "Add a matrix product to an accumulator";
  let description = [{
    Yields `acc + lhs * rhs` for tiles of M x K, K x N and M x N, summed in any
    order. The operands have one element type, and are widened to that of the
    accumulator: f32, f64, i32 or i64. Integers are signed unless `unsigned_lhs`
    or `unsigned_rhs` says otherwise, and their sums wrap.

    Tensor cores take f16 and bf16 into f32, i8 into i32, and with `tf32` also
    f32, which is then first rounded to 11 significant bits. They need M, N and
    K to be multiples of 16, 8 and 32 bytes. Any other product is a fused
    multiply-add for each term, and a thread then holds whole rows of `lhs` and
    whole columns of `rhs`, so keep K short.

    ```mlir
    %d = fuse.dot %a, %b into %c
        : tensor<64x32xf16>, tensor<32x64xf16>, tensor<64x64xf32>
        -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins
    Arg<Fuse_Tile, "M x K">:$lhs,
    Arg<Fuse_Tile, "K x N">:$rhs,
    Arg<Fuse_Tile, "M x N">:$acc,
    Arg<UnitAttr, "whether f32 operands may be rounded to tf32">:$tf32,
    UnitAttr:$unsigned_lhs,
    UnitAttr:$unsigned_rhs);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `into` $acc
    oilist(`tf32` $tf32 | `unsigned_lhs` $unsigned_lhs
           | `unsigned_rhs` $unsigned_rhs)
    attr-dict `:` type($lhs) `,` type($rhs) `,` type($acc) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// The sizes, and which instructions compute the product.
    Product getProduct();
  }];
  let hasVerifier = 1;
}

#endif // FUSE_DIALECT_TILEDOTOP_TD
