//===- LayoutConflictOp.td - Inference's placeholder -------*- tablegen -*-===//

#ifndef FUSE_DIALECT_LAYOUTCONFLICTOP_TD
#define FUSE_DIALECT_LAYOUTCONFLICTOP_TD

include "fuse-mlir/Dialect/TileTypes.td"

def Fuse_LayoutConflictOp : Fuse_Op<"layout_conflict",
    [Pure, SameOperandsAndResultShape, SameOperandsAndResultElementType]> {
  let summary = "A tile that is made in one layout and needed in another";
  let description = [{
    `fuse-infer-layouts` leaves one before each such use, and
    `fuse-insert-layout-casts` turns them into as few casts as it can. The
    optional locations name the two ops that asked for the two layouts.

    ```mlir
    %b = fuse.layout_conflict %a : tensor<64x8xf32, #fuse.strided<4>>
        to tensor<64x8xf32, #fuse.tiled<wgmma>>
    ```
  }];
  let arguments = (ins
    Arg<Fuse_Tile, "the tile as it is made">:$source,
    Arg<OptionalAttr<LocationAttr>, "who chose its layout">:$sourceOrigin,
    Arg<OptionalAttr<LocationAttr>, "who chose the other">:$resultOrigin);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
}

#endif // FUSE_DIALECT_LAYOUTCONFLICTOP_TD
