//===- WarpgroupOps.td - Asynchronous products by wgmma ----*- tablegen -*-===//

#ifndef FUSE_DIALECT_WARPGROUPOPS_TD
#define FUSE_DIALECT_WARPGROUPOPS_TD

include "fuse-mlir/Dialect/AsyncCopyOps.td"

def Fuse_AccumulatorType : TypeDef<Fuse_Dialect, "Accumulator"> {
  let mnemonic = "accumulator";
  let summary = "accumulator of wgmma";
  let description = [{
    A matrix in registers that `wgmma` may still be writing, so that no other
    op can touch it. Loops and branches can carry it. It is used at most once.

    ```mlir
    !fuse.accumulator<tensor<128x256xf32>>
    ```
  }];
  let parameters = (ins
    TypeParameter<"::mlir::RankedTensorType", "M x N of f32 or i32">:$tile);
  let assemblyFormat = "`<` $tile `>`";
  let extraClassDeclaration = [{
    /// The hardware's: each warp has 16 rows in turn.
    Layout getLayout(int64_t numWarps) const;
  }];
}

class Fuse_AccumulatorOf<string tile, string accumulator> : TypesMatchWith<
    "the accumulator holds the tile", tile, accumulator,
    "::mlir::fuse::getAccumulatorType($_self)">;

def Fuse_WgmmaInitOp : Fuse_Op<"wgmma_init",
    [Pure, Fuse_AccumulatorOf<"tile", "result">]> {
  let summary = "Hand a tile to wgmma as its accumulator";
  let description = [{
    The tile is M x N of f32 or i32. The scope is whole warpgroups, M is a
    multiple of 16 for each warp, and N a multiple of 8 up to 256.

    ```mlir
    %acc = fuse.wgmma_init %zero : tensor<128x256xf32>
    ```
  }];
  let arguments = (ins Fuse_Tile:$tile);
  let results = (outs Fuse_AccumulatorType:$result);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
  let hasVerifier = 1;
}

def Fuse_WgmmaOp : Fuse_Op<"wgmma",
    [AllTypesMatch<["acc", "result"]>, AttrSizedOperandSegments,
     DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Start to add a matrix product to an accumulator";
  let description = [{
    `rhs` is a window of `depth` x N in a swizzled shared buffer, or with
    `transpose_rhs` of N x `depth`. `lhs` is such a window too, or a tile. Both
    are f16 or bf16, or else have `depth` along their rows and are i8, or f32 of
    which only the bits of tf32 are read. `depth` is a multiple of 32 bytes.

    A window lies within its buffer, and starts at a multiple of 8 rows and at
    the start of a panel. If `depth` runs along its rows and stays in one panel,
    it may start at any multiple of 32 bytes. It is being read until a wait.

    ```mlir
    %next = fuse.wgmma %as[%stage, %c0, %c0], %bs[%stage, %c0, %c0] into %acc
        depth 64 : !a_ring, !b_ring, !fuse.accumulator<tensor<128x256xf32>>
    ```
  }];
  let arguments = (ins
    AnyTypeOf<[AnyStaticShapeMemRef, Fuse_Tile]>:$lhs,
    Variadic<Index>:$lhsOffsets,
    AnyStaticShapeMemRef:$rhs,
    Variadic<Index>:$rhsOffsets,
    Fuse_AccumulatorType:$acc,
    ConfinedAttr<I32Attr, [IntPositive]>:$depth,
    UnitAttr:$transpose_lhs,
    UnitAttr:$transpose_rhs,
    UnitAttr:$unsigned_lhs,
    UnitAttr:$unsigned_rhs);
  let results = (outs Fuse_AccumulatorType:$result);
  let assemblyFormat = [{
    $lhs (`[` $lhsOffsets^ `]`)? `,` $rhs `[` $rhsOffsets `]` `into` $acc
    `depth` $depth
    oilist(`transpose_lhs` $transpose_lhs | `transpose_rhs` $transpose_rhs
           | `unsigned_lhs` $unsigned_lhs | `unsigned_rhs` $unsigned_rhs)
    attr-dict `:` type($lhs) `,` type($rhs) `,` qualified(type($acc))
  }];
  let extraClassDeclaration = [{
    Product getProduct();
  }];
  let hasVerifier = 1;
}

def Fuse_WgmmaWaitOp : Fuse_WaitOp<"wgmma_wait"> {
  let summary = "Wait until products have read their operands";
  let description = [{
    Covers all `fuse.wgmma`s but the newest `keep`.

    ```mlir
    fuse.wgmma_wait keep 1
    ```
  }];
}

def Fuse_WgmmaResultOp : Fuse_Op<"wgmma_result",
    [Fuse_AccumulatorOf<"tile", "acc">]> {
  let summary = "Wait for all products, and take an accumulator back";
  let description = [{
    The counterpart of `fuse.wgmma_init`. The tile has the accumulator's layout,
    which is a tiled one, so it can be reduced or stored with no cast.

    ```mlir
    %sums = fuse.wgmma_result %acc : tensor<128x256xf32>
    ```
  }];
  let arguments = (ins Fuse_AccumulatorType:$acc);
  let results = (outs Fuse_Tile:$tile);
  let assemblyFormat = "$acc attr-dict `:` type($tile)";
  let hasVerifier = 1;
}

#endif // FUSE_DIALECT_WARPGROUPOPS_TD
